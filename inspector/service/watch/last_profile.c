#include "service/watch/last_profile.h"

#include <errno.h>

#include "base/clock.h"
#include "base/text.h"
#include "profile/subtract.h"
#include "report/assemble.h"
#include "service/store.h"
#include "service/watch/snapshotter.h"
#include "snapshot/snapshot.h"

#define WAS_GONE "its memory was gone before it could be read"

bool last_profile_prepare(struct tracee *tracee)
{
    struct session *session = &tracee->session;
    struct error *why = &tracee->remains.why;
    if (!tracee->trap.dying)
        return session_is_profiling(session) || session_has_census(session) || !tracee->version
                   ? fail(why, WAS_GONE)
                   : session_explain_no_profile(session, why);
    session->process.reader = tracee->trap.dying;
    session_mark_dying(session);
    bool is_prepared = shared_state_load_heaps(&tracee->slot->state, session, &tracee->version);
    bool is_ready = session_is_profiling(session) || (is_prepared && session_has_census(session));
    if (!(is_ready && process_has_same_image(&session->process))) {
        session_doubt_heaps(session);
        if (!session_refresh(session, why))
            return fail(why, WAS_GONE);
    }
    if (is_copy_of_us(&session->process))
        return fail_as(why, ERROR_NO_ALLOCATOR, "the command never started");
    shared_state_load_threads(&tracee->slot->state, session);
    return true;
}

void last_profile_take(struct tracee *tracee)
{
    struct session *session = &tracee->session;
    struct remains *remains = &tracee->remains;
    remains->awaits_census = false;
    remains->has_snapshot =
        snapshot_take_best(session, FRUGAL_REQUEST, &remains->snapshot, &remains->why);
    if (remains->has_snapshot)
        snapshot_add_stack(session, &tracee->trap.last_seen);
}

void last_profile_explain_lack(const struct watch *watch, const struct tracee *tracee)
{
    const char *why = tracee->remains.why.message;
    const __auto_type slot = &tracee->remains.slot;
    AUTO_FREE char *name = store_snapshot_name(tracee->pid, slot->newest);
    double age = (double)(clock_nanos(CLOCK_MONOTONIC) - slot->newest_time) / 1e9;
    if (slot->newest)
        events_say(watch->events, "no final profile: %s; the last snapshot is %s/%s, %s old", why,
                   watch->settings->folder, name, human_seconds(age).text);
    else
        events_say(watch->events, "no final profile, and no snapshot either: %s", why);
}

/* Shows what grew between snapshot `sequence` and `last`. This turns `last` into the difference. */
static void show_growth(const struct watch *watch, int pid, uint64_t sequence, struct profile *last)
{
    AUTO_FREE char *name = store_snapshot_name(pid, sequence);
    CLEANUP(profile_free) struct profile oldest = {0};
    if (!sequence || !store_load(watch->folder, name, &oldest) || oldest.kind != last->kind ||
        !profile_subtract(last, &oldest, &(struct error){0}))
        return;
    notes_free(&last->notes);
    notes_add_fact(&last->notes, NOTE_BEFORE, "before", "%s/%s, %s earlier",
                   watch->settings->folder, name,
                   human_seconds((double)last->duration_nanos / 1e9).text);
    watch->events->show(watch->events->context, last);
}

enum outcome last_profile_write(const struct watch *watch, struct tracee *tracee)
{
    struct snapshot *snapshot = &tracee->remains.snapshot;
    bool is_named = !tracee->remains.slot.is_discovered;
    const struct events *events = watch->events;
    bool is_bystander = !tracee->trap.is_culprit && tracee->session.target->threads.len > 1;
    notes_add_fact(&snapshot->notes, NOTE_DIED, "died", "%s", tracee->remains.ending.text);
    assemble_last_seen(&tracee->session, snapshot, &tracee->trap.last_seen,
                       is_bystander ? ", the one that was traced and not known to be the cause,"
                                    : "");
    CLEANUP(profile_free) struct profile profile;
    assemble_profile(&tracee->session, snapshot, &profile);
    if (!profile.samples.len && notes_find(&profile.notes, NOTE_MEMORY_REAPED)) {
        events_say(events,
                   "no final profile of process %d: the kernel took its memory back before it "
                   "could be read; see its last snapshot",
                   tracee->pid);
        return OUTCOME_FAILED;
    }
    AUTO_FREE char *name = store_final_name(tracee->pid);
    store_keep_older(watch->folder, name, ".pb.gz");
    bool stored = store_making_room(watch->folder, name, 0666, &profile);
    if (stored)
        events_say(events, "wrote %s/%s", watch->settings->folder, name);
    else
        events_say(events, "cannot write %s/%s: %s; only the table below is left of it",
                   watch->settings->folder, name, strerror(errno));
    store_trim(watch->folder, watch->settings->max_bytes);
    enum outcome outcome = events_warn(events, &profile.notes);
    if (!stored || is_named)
        events->show(events->context, &profile);
    if (is_named)
        show_growth(watch, tracee->pid, tracee->remains.slot.oldest, &profile);
    return stored ? outcome : OUTCOME_FAILED;
}
