
#include "report/trend.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "cli/timeline.h"
#include "heap/census.h"
#include "profile/thread_names.h"

enum { MIN_SNAPSHOTS = 2 };

struct study {
    const struct options *options;
    struct trend trend;
    struct profile last; /* which gives the type and its unit */
    note_vec notes;
};

static void study_free(struct study *study)
{
    trend_free(&study->trend);
    profile_free(&study->last);
    notes_free(&study->notes);
}

static bool add_snapshot(struct study *study, const struct moment *moment,
                         struct binary_cache *binaries, struct error *error)
{
    CLEANUP(profile_free) struct profile profile;
    struct view view = study->options->view;
    /* A site must keep its name from one snapshot to the next. */
    view.wrapper_policy = WRAPPERS_BY_NAME;
    if (!view.sample_type && study->trend.paths.len)
        view.sample_type = profile_type_name(&study->last);
    if (moment->item ? !input_profile_of_item(moment->path, moment->item, study->options, binaries,
                                              &profile, error)
                     : !input_profile(moment->path, study->options, binaries, &profile, error))
        return false;
    census_drop_retained_in_use(&profile);
    profile_adopt_thread_names(&profile, &study->last);
    if (!view_apply(&view, &profile, error))
        return fail_in(error, moment->path);
    if (profile.is_difference || (study->trend.paths.len && profile.kind != study->last.kind))
        return fail(error, "%s is not a snapshot of the same kind as the others%s", moment->path,
                    moment->was_named ? "; leave it out" : "");
    /* Memory that is missing from one snapshot would look like a fall. */
    bool is_nearly_whole = notes_find(&profile.notes, NOTE_NEARLY_WHOLE);
    bool is_partial = notes_are_partial(&profile.notes) && !is_nearly_whole;
    if (is_nearly_whole)
        notes_add(
            &study->notes, NOTE_APPROXIMATE,
            "some censuses lack up to 2%% of the heap, so do not trust a change that is smaller");
    vec_each (note, &profile.notes) {
        if (note->level == LEVEL_PARTIAL && is_partial)
            notes_add(&study->notes, note->code, "%s is left out: %s", moment->path, note->text);
        else if (note->code == NOTE_SEVERAL_DUMPS)
            notes_add(&study->notes, note->code,
                      "%s holds several dumps, and only its last is used; name it alone for all",
                      moment->path);
        else if (note->level == LEVEL_SYMBOLS && !is_partial &&
                 note->code != NOTE_ADDRESSES_UNNAMED)
            notes_add(&study->notes, note->code, "%s", note->text);
    }
    if (is_partial)
        return true;
    trend_add(&study->trend, &profile, &view, moment->path, moment->modified);
    struct profile older = study->last;
    study->last = profile;
    profile = older;
    return true;
}

static bool read_all(struct study *study, const moment_vec *moments, struct binary_cache *binaries,
                     struct error *error)
{
    vec_each (moment, moments) {
        if (add_snapshot(study, moment, binaries, error))
            continue;
        if (moment->was_named)
            return false;
        notes_add(&study->notes, NOTE_PASSED_OVER, "passed over %s", error->message);
    }
    if (study->trend.paths.len >= MIN_SNAPSHOTS)
        return true;
    report_warnings(&study->notes);
    return fail(error,
                "a trend needs at least two whole snapshots, and there %s; take more with "
                "'heapinspect watch' or "
                "jemalloc's lg_prof_interval",
                study->trend.paths.len ? "is one" : "are none");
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
    CLEANUP(study_free) struct study study = {.options = options};
    struct error error;
    if (!timeline_list(options, &timeline, &study.notes, &error) ||
        !read_all(&study, &timeline.moments, binaries, &error))
        return report_failure(&error);
    trend_rank(&study.trend);
    AUTO_DOCUMENT struct document *document = document_new();
    trend_document(document, &study.trend, &study.last, &study.notes, &options->view);
    return output_document(&output, document, &study.notes);
}
