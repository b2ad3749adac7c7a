#include "cli/commands.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "heap/census.h"
#include "output/summary.h"
#include "profile/reduce.h"
#include "profile/subtract.h"

enum { BEFORE, AFTER, SIDES };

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

struct sides {
    struct input inputs[SIDES];
    struct profile profiles[SIDES];
    size_t opened;
};

static void sides_close(struct sides *sides)
{
    for (size_t i = 0; i < sides->opened; i++) {
        input_close(&sides->inputs[i]);
        profile_free(&sides->profiles[i]);
    }
}

/* A core can give many kinds of profile, so it gives the kind that the other side has. */
static bool read_sides(struct sides *sides, const struct options *options,
                       struct binary_cache *binaries, struct error *error)
{
    struct input *inputs = sides->inputs;
    for (size_t i = 0; i < SIDES; i++)
        if (!input_open(&inputs[sides->opened++], options->inputs.at[i], options, binaries, error))
            return false;
    enum profile_kind kind = PROFILE_OF_STACKS;
    for (size_t i = 0; i < SIDES; i++)
        kind = inputs[i].is_target ? kind : inputs[i].profile.kind;
    for (size_t i = 0; i < SIDES; i++)
        if (!input_take_profile(&inputs[i], options, kind, &sides->profiles[i], error))
            return false;
    for (size_t i = 0; i < SIDES; i++) {
        if (!inputs[i].is_target || !inputs[!i].is_target ||
            sides->profiles[i].kind != PROFILE_OF_STACKS ||
            sides->profiles[!i].kind != PROFILE_OF_HOLDERS)
            continue;
        profile_free(&sides->profiles[i]);
        return input_take_profile(&inputs[i], options, PROFILE_OF_HOLDERS, &sides->profiles[i],
                                  error);
    }
    return true;
}

/* That there are no stacks concerns the comparison as a whole, so it is said once. */
static void describe_side(note_vec *notes, enum note_code code, const char *path,
                          const struct profile *profile)
{
    const char *side = code == NOTE_BEFORE ? "before" : "after",
               *process = profile_process(profile);
    notes_add_fact(notes, code, side, "%s%s%s", path, process ? ", " : "", process ? process : "");
    vec_each (note, &profile->notes) {
        if (note->code == NOTE_HOLDERS_INSTEAD && !notes_find(notes, note->code))
            notes_copy_one(notes, note);
        else if (note->code != NOTE_HOLDERS_INSTEAD && note->level != LEVEL_FACT)
            notes_add_about(notes, note->code, note->module, "%s: %s", side, note->text);
    }
}

static bool find_common_ground(struct profile *before, struct profile *after, note_vec *notes,
                               struct error *error)
{
    enum profile_kind low = MIN(before->kind, after->kind), high = MAX(before->kind, after->kind);
    if (low == high)
        return true;
    bool has_types = profile_has_types(before) && profile_has_types(after);
    if (!has_types && !(profile_has_live_total(before) && profile_has_live_total(after)))
        return fail(error,
                    "one input is %s and the other %s, which have nothing in common; make two of a "
                    "kind from the cores with 'heapinspect %s -o FILE.pb.gz'",
                    kinds[high].description, kinds[low].description, kinds[high].command);
    void (*reduce)(struct profile *) =
        has_types ? profile_reduce_to_types : profile_reduce_to_total;
    reduce(before);
    reduce(after);
    notes_add(notes, NOTE_KINDS_DIFFER,
              "one input is %s and the other %s, so only %s; for more, make two of a kind from the "
              "cores with 'heapinspect %s -o FILE.pb.gz'",
              kinds[high].description, kinds[low].description,
              has_types ? "their types are compared"
                        : "the totals of their live objects are compared",
              kinds[has_types ? low : high].command);
    return true;
}

static bool compare(const struct options *options, struct profile *before, struct profile *after,
                    struct error *error)
{
    if (before->is_difference || after->is_difference)
        return fail(error, "one of the inputs is itself a difference; compare two snapshots");
    census_drop_retained_in_use(before);
    census_drop_retained_in_use(after);
    /* Each side's own frames of the allocator must go before the two are mixed. */
    view_cut_guessed_frames(before);
    view_cut_guessed_frames(after);
    note_vec notes = {0};
    describe_side(&notes, NOTE_BEFORE, options->inputs.at[BEFORE], before);
    describe_side(&notes, NOTE_AFTER, options->inputs.at[AFTER], after);
    bool is_comparable = find_common_ground(before, after, &notes, error);
    notes_free(&after->notes);
    after->notes = notes;
    return is_comparable && profile_subtract(after, before, error);
}

enum status command_diff(const struct options *options, struct binary_cache *binaries)
{
    if (options->inputs.len != SIDES)
        return usage_error(options->command, "give two inputs, BEFORE and AFTER");
    CLEANUP(output_close) struct output output;
    enum status status = output_open(&output, options, WRITES_ANY_FORMAT);
    if (status)
        return status;
    CLEANUP(sides_close) struct sides sides = {0};
    struct profile *change = &sides.profiles[AFTER];
    struct error error;
    if (!read_sides(&sides, options, binaries, &error) ||
        !compare(options, &sides.profiles[BEFORE], change, &error))
        return report_failure(&error);

    status = output_profile(&output, options, change);
    int64_t growth = profile_total(change, change->default_type);
    if (status == STATUS_FAILED || !options->has_fail_above ||
        growth <= (int64_t)options->fail_above)
        return status;
    say("the total grew by %s, which is above the --fail-above limit of %s",
        profile_amount(change, (double)growth).text,
        profile_amount(change, (double)options->fail_above).text);
    return STATUS_EXCEEDED;
}
