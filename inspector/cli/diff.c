#include "cli/commands.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "heap/census.h"
#include "output/summary.h"
#include "profile/subtract.h"

static const struct {
    const char *description, *command;
} kinds[PROFILE_KINDS] = {
    [PROFILE_OF_STACKS] = {"a profile of stacks", ""},
    [PROFILE_OF_CENSUS] = {"a census of arenas", "arenas"},
    [PROFILE_OF_HOLDERS] = {"a profile of holders", "holders"},
    [PROFILE_OF_LEAKS] = {"a profile of leaks", "leaks"},
    [PROFILE_OF_THREADS] = {"a profile of threads", "threads"},
    [PROFILE_OF_TYPES] = {"a profile of types", "types"},
};

static void describe_side(note_vec *notes, enum note_code code, const char *path,
                          const struct profile *profile)
{
    const char *side = code == NOTE_BEFORE ? "before" : "after",
               *process = profile_process(profile);
    notes_add_fact(notes, code, side, "%s%s%s", path, process ? ", " : "", process ? process : "");
    vec_each (note, &profile->notes)
        if (note->level != LEVEL_FACT)
            notes_add_about(notes, note->code, note->module, "%s: %s", side, note->text);
}

static bool compare(const struct options *options, struct profile *before, struct profile *after,
                    struct error *error)
{
    if (before->is_difference || after->is_difference)
        return fail(error, "one of the inputs is itself a difference; compare two snapshots");
    if (before->kind != after->kind)
        return fail(error,
                    "one input is %s and the other %s; compare two of a kind, making one from a "
                    "core with 'heapinspect %s -o FILE.pb.gz'",
                    kinds[MAX(before->kind, after->kind)].description,
                    kinds[MIN(before->kind, after->kind)].description,
                    kinds[MAX(before->kind, after->kind)].command);
    census_drop_retained_in_use(before);
    census_drop_retained_in_use(after);
    /* Each side's own frames of the allocator must go before the two are mixed. */
    view_cut_guessed_frames(before);
    view_cut_guessed_frames(after);
    note_vec notes = {0};
    describe_side(&notes, NOTE_BEFORE, options->inputs.at[0], before);
    describe_side(&notes, NOTE_AFTER, options->inputs.at[1], after);
    notes_free(&after->notes);
    after->notes = notes;
    return profile_subtract(after, before, error);
}

enum status command_diff(const struct options *options, struct binary_cache *binaries)
{
    if (options->inputs.len != 2)
        return usage_error(options->command, "give two inputs, BEFORE and AFTER");
    CLEANUP(output_close) struct output output;
    enum status status = output_open(&output, options, WRITES_ANY_FORMAT);
    if (status)
        return status;
    CLEANUP(profile_free) struct profile before = {0};
    CLEANUP(profile_free) struct profile after = {0};
    struct error error;
    if (!input_profile(options->inputs.at[0], options, binaries, &before, &error) ||
        !input_profile(options->inputs.at[1], options, binaries, &after, &error) ||
        !compare(options, &before, &after, &error))
        return report_failure(&error);

    status = output_profile(&output, options, &after);
    int64_t growth = profile_total(&after, after.default_type);
    if (status == STATUS_FAILED || !options->has_fail_above ||
        growth <= (int64_t)options->fail_above)
        return status;
    say("the total grew by %s, which is above the --fail-above limit of %s",
        profile_amount(&after, (double)growth).text,
        profile_amount(&after, (double)options->fail_above).text);
    return STATUS_EXCEEDED;
}
