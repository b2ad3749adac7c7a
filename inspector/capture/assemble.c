#include "capture/assemble.h"

#include "analysis/objects.h"
#include "analysis/symbolize.h"
#include "base/text.h"
#include "capture/coverage.h"
#include "jemalloc/explain.h"
#include "model/estimate.h"

/* 5.3.1's counters can overstate large objects by a quarter; its extents know better. */
static void correct_overcount(struct session *session, const struct jemalloc *jemalloc,
                              struct snapshot *snapshot, bool still_there)
{
    double total = 0;
    struct heap heap;
    vec_each (record, &snapshot->records)
        total += (double)record->live.unbiased_bytes;
    if (estimate_overcount(snapshot) > total / 1000 && still_there &&
        session_heap(session, jemalloc, &session->target->memory, &heap))
        objects_weigh(&heap, snapshot);
    if (estimate_overcount(snapshot) > total / 100)
        notes_add(&snapshot->notes, NOTE_WARNING,
                  "this jemalloc overstates large objects in its own counters, so the total may be "
                  "up to %s too high; "
                  "disable_large_size_classes:false avoids that",
                  human_bytes(estimate_overcount(snapshot)).text);
}

static void warn_of_state(const struct jemalloc *jemalloc, const struct capture *capture,
                          const struct snapshot *snapshot, note_vec *notes)
{
    bool was_reset = false;
    vec_each (thread, &snapshot->threads)
        was_reset |= thread->expired;
    if (was_reset)
        notes_add(notes, NOTE_FACT,
                  "reset: objects from before the last prof.reset are not counted");
    if (jemalloc_flag(jemalloc, capture->memory, ROOT_PROF_ACTIVE) == FLAG_CLEAR)
        notes_add(
            notes, NOTE_WARNING,
            "sampling is paused (prof.active is false), so newer objects are not in the profile");
    else if (jemalloc_flag(jemalloc, capture->memory, ROOT_OPT_PROF_ACTIVE) == FLAG_CLEAR)
        notes_add(
            notes, NOTE_WARNING,
            "sampling was switched on after the start, so older objects are not in the profile");
    if (!snapshot->records.len && snapshot->complete)
        notes_add(notes, NOTE_WARNING,
                  "profiling is on, but no live object is sampled; if the heap is small, lower "
                  "lg_prof_sample");
}

static void add_heap(struct session *session, struct capture *capture, size_t index,
                     bool still_there, struct profile *profile)
{
    const struct jemalloc *jemalloc = &session->jemallocs.at[index];
    struct snapshot *snapshot = &capture->snapshots.at[index];
    const char *module = path_base(explain_module_path(jemalloc, &session->modules));
    struct error why;
    if (jemalloc->state != JEMALLOC_PROFILING) {
        explain_state(jemalloc, &session->modules, &why);
        if (jemalloc->state != JEMALLOC_NOT_STARTED)
            notes_add(&profile->notes,
                      jemalloc->state >= JEMALLOC_UNKNOWN_LAYOUT ? NOTE_PARTIAL : NOTE_WARNING,
                      "a second jemalloc is not in this profile: %s", why.message);
        return;
    }
    bool is_one_of_several = session->jemallocs.len > 1;
    int64_t before = profile_total(profile, INUSE_SPACE);
    correct_overcount(session, jemalloc, snapshot, still_there);
    estimate_into(profile, snapshot, is_one_of_several ? module : "");
    warn_of_state(jemalloc, capture, snapshot, &profile->notes);
    if (is_one_of_several)
        notes_add(&profile->notes, NOTE_FACT,
                  "heap %zu: %s in the jemalloc of %s, at a period of %s", index + 1,
                  human_bytes((double)(profile_total(profile, INUSE_SPACE) - before)).text, module,
                  human_bytes((double)snapshot->period).text);
}

void assemble_profile(struct session *session, struct capture *capture, bool still_there,
                      struct profile *profile)
{
    bool accumulates = false;
    uint64_t period = 0;
    vec_each (snapshot, &capture->snapshots) {
        accumulates |= snapshot->accumulates;
        period = MAX(period, snapshot->period);
    }
    profile_init_heap(profile, accumulates, (int64_t)period);
    profile->time_nanos = session->target->time_nanos;
    session_describe(session, &profile->notes);
    notes_copy(&profile->notes, &capture->notes);
    for (size_t i = 0; i < capture->snapshots.len; i++)
        add_heap(session, capture, i, still_there, profile);
    coverage_add(session, capture, still_there, profile);
    symbolize_raw(profile, session->binaries, &session->modules, &session->target->mappings,
                  session->target->page_size);
}

void assemble_census(const struct session *session, const struct capture *capture,
                     struct census *census)
{
    const struct target *target = session->target;
    struct heap heap;
    census_init(census, &target->mappings);
    session_describe(session, &census->notes);
    notes_copy(&census->notes, &capture->notes);
    vec_each (jemalloc, &session->jemallocs) {
        if (session_heap(session, jemalloc, capture->memory, &heap))
            census_add(census, &heap);
        else if (jemalloc->state != JEMALLOC_NOT_STARTED)
            notes_add(&census->notes, NOTE_PARTIAL,
                      "the jemalloc in %s could not be read, and counts as other anonymous memory",
                      explain_module_path(jemalloc, &session->modules));
    }
    AUTO_FREE uint64_t *resident =
        target->is_live ? process_resident_by_mapping(&session->process) : NULL;
    census_finish(census, &target->stack_pointers, resident);
}

void assemble_census_profile(const struct session *session, const struct capture *capture,
                             struct profile *profile)
{
    CLEANUP(census_free) struct census census;
    assemble_census(session, capture, &census);
    census_to_profile(&census, profile);
    profile->time_nanos = session->target->time_nanos;
}
