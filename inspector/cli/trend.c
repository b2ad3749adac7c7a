
#include "report/trend.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "cli/timeline.h"
#include "heap/census.h"
#include "profile/thread_names.h"

enum { MIN_SNAPSHOTS = 2 };

struct trend_state {
    const struct options *options;
    struct trend trend;
    struct profile last; /* which gives the type and its unit */
    note_vec notes;
};

static void trend_state_free(struct trend_state *state)
{
    trend_free(&state->trend);
    profile_free(&state->last);
    notes_free(&state->notes);
}

static bool add_snapshot(struct trend_state *state, const struct snapshot_file *file,
                         struct binary_cache *binaries, struct error *error)
{
    CLEANUP(profile_free) struct profile profile;
    struct view view = state->options->view;
    /* A site must keep its name from one snapshot to the next. */
    view.wrapper_policy = WRAPPERS_BY_NAME;
    if (!view.sample_type && state->trend.paths.len)
        view.sample_type = profile_type_name(&state->last);
    if (file->item ? !input_profile_of_item(file->path, file->item, state->options, binaries,
                                            &profile, error)
                   : !input_profile(file->path, state->options, binaries, &profile, error))
        return false;
    census_drop_retained_in_use(&profile);
    profile_adopt_thread_names(&profile, &state->last);
    if (!view_apply(&view, &profile, error))
        return fail_in(error, file->path);
    if (profile.is_difference || (state->trend.paths.len && profile.kind != state->last.kind))
        return fail(error, "%s is not a snapshot of the same kind as the others%s", file->path,
                    file->was_named ? "; leave it out" : "");
    /* Memory that is missing from one snapshot would look like a fall. */
    bool is_nearly_whole = notes_find(&profile.notes, NOTE_NEARLY_WHOLE);
    bool is_partial = notes_are_partial(&profile.notes) && !is_nearly_whole;
    if (is_nearly_whole)
        notes_add(
            &state->notes, NOTE_APPROXIMATE,
            "some censuses lack up to 2%% of the heap, so do not trust a change that is smaller");
    vec_each (note, &profile.notes) {
        if (note->level == LEVEL_PARTIAL && is_partial)
            notes_add(&state->notes, note->code, "%s is left out: %s", file->path, note->text);
        else if (note->code == NOTE_SEVERAL_DUMPS)
            notes_add(&state->notes, note->code,
                      "%s holds several dumps, and only its last is used; name it alone for all",
                      file->path);
        else if (note->code == NOTE_HOLDERS_INSTEAD && !notes_find(&state->notes, note->code))
            notes_copy_one(&state->notes, note);
        else if (note->level == LEVEL_SYMBOLS && !is_partial &&
                 note->code != NOTE_ADDRESSES_UNNAMED)
            notes_add(&state->notes, note->code, "%s", note->text);
    }
    if (is_partial)
        return true;
    trend_add(&state->trend, &profile, &view, file->path, file->modified);
    struct profile older = state->last;
    state->last = profile;
    profile = older;
    return true;
}

static bool read_all(struct trend_state *state, const snapshot_file_vec *files,
                     struct binary_cache *binaries, struct error *error)
{
    vec_each (file, files) {
        if (add_snapshot(state, file, binaries, error))
            continue;
        if (file->was_named)
            return false;
        notes_add(&state->notes, NOTE_PASSED_OVER, "passed over %s", error->message);
    }
    if (state->trend.paths.len >= MIN_SNAPSHOTS)
        return true;
    report_warnings(&state->notes);
    return fail(error,
                "a trend needs at least two whole snapshots, and there %s; take more with "
                "'heapinspect watch' or "
                "jemalloc's lg_prof_interval",
                state->trend.paths.len ? "is one" : "are none");
}

enum status command_trend(const struct options *options, struct binary_cache *binaries)
{
    if (!options->inputs.len)
        return usage_error(options->command, "give a folder of snapshots, or the files");
    CLEANUP(output_close) struct output output;
    enum status status = output_open(&output, options, WRITES_REPORT);
    if (status)
        return status;
    CLEANUP(timeline_free) struct timeline timeline = {0};
    CLEANUP(trend_state_free) struct trend_state state = {.options = options};
    struct error error;
    if (!timeline_list(options, &timeline, &state.notes, &error) ||
        !read_all(&state, &timeline.files, binaries, &error))
        return report_failure(&error);
    trend_rank(&state.trend);
    AUTO_DOCUMENT struct document *document = document_new();
    trend_document(document, &state.trend, &state.last, &state.notes, &options->view);
    return output_document(&output, document, &state.notes);
}
