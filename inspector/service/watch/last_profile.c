#include "service/watch/last_profile.h"

#include <errno.h>

#include "base/clock.h"
#include "base/text.h"
#include "capture/assemble.h"
#include "capture/capture.h"
#include "model/edit.h"
#include "service/store.h"

#define WAS_GONE "its memory was gone before it could be read"

/* Until the copy is made, nothing here needs new memory, in the usual case. */
static bool capture_dying(struct watch *watch, struct capture *capture, struct error *why)
{
    struct session *session = &watch->session;
    if (!watch->trap.dying)
        return session_is_profiling(session) || session_has_census(session) ||
                       !session->process.image
                   ? fail(why, WAS_GONE)
                   : session_explain_no_profile(session, why);
    session->process.reader = watch->trap.dying;
    session->options.hold = HOLD_ALREADY;
    bool is_ready = session_is_profiling(session) ||
                    (session_has_census(session) && session_is_proved(session));
    if (!(is_ready && process_has_same_image(&session->process)) && !session_refresh(session, why))
        return fail(why, WAS_GONE);
    thread_board_take(&watch->series->threads, session);
    if (!capture_take_best(session, capture, why))
        return false;
    copy_stack(session, &watch->trap.last_seen);
    session_hold_binaries(session);
    return true;
}

static void point_to_last_snapshot(const struct watch *watch, const char *why)
{
    AUTO_FREE char *name = series_name(watch->pid, watch->series->newest);
    double age = (double)(clock_nanos(CLOCK_MONOTONIC) - watch->series->newest_time) / 1e9;
    if (watch->series->newest)
        events_say(watch->events, "no final profile: %s; the last snapshot is %s/%s, %s old", why,
                   watch->settings->folder, name, human_seconds(age).text);
    else
        events_say(watch->events, "no final profile, and no snapshot either: %s", why);
}

static void show_growth(const struct watch *watch, struct profile *last)
{
    AUTO_FREE char *name = series_name(watch->pid, watch->series->oldest);
    CLEANUP(profile_free) struct profile oldest = {0};
    if (!watch->series->oldest || !store_load(watch->folder, name, &oldest) ||
        oldest.kind != last->kind || !profile_subtract(last, &oldest, &(struct error){0}))
        return;
    notes_free(&last->notes);
    notes_add(&last->notes, NOTE_BEFORE, "before: %s/%s, %s earlier", watch->settings->folder, name,
              human_seconds((double)last->duration_nanos / 1e9).text);
    watch->events->show(watch->events->context, last);
}

static enum outcome write_result(struct watch *watch, const struct capture *capture)
{
    const struct events *events = watch->events;
    CLEANUP(profile_free) struct profile profile;
    assemble_profile(&watch->session, capture, &profile);
    if (!profile.samples.len && notes_find(&profile.notes, NOTE_MEMORY_REAPED)) {
        point_to_last_snapshot(watch, "the kernel took its memory back before it could be read");
        return OUTCOME_FAILED;
    }
    AUTO_FREE char *name = text_format("heap.%d.final.pb.gz", watch->pid);
    store_keep_older(watch->folder, name, ".pb.gz");
    bool stored = store_profile(watch->folder, name, 0666, &profile);
    if (stored)
        events_say(events, "wrote %s/%s", watch->settings->folder, name);
    else
        events_say(events, "cannot write %s/%s: %s; only the table below is left of it",
                   watch->settings->folder, name, strerror(errno));
    enum outcome outcome = events_warn(events, &profile.notes);
    events->show(events->context, &profile);
    show_growth(watch, &profile);
    return stored ? outcome : OUTCOME_FAILED;
}

enum outcome last_profile_take(struct watch *watch)
{
    CLEANUP(capture_free) struct capture capture = {0};
    struct error why;
    bool captured = capture_dying(watch, &capture, &why);
    /* A container's cgroup may be removed as soon as the process is gone. */
    struct death death = oom_describe_death(&watch->oom, watch->trap.wait_status);
    /* The end of a namespace's first process is the end of all in it, and so of us. */
    bool must_hold = watch->pid == 1;
    if (watch->trap.dying && !must_hold)
        exit_trap_release(&watch->trap);
    series_stop(watch->series);

    events_say(watch->events, "process %d %s%s", watch->pid, death.was_killed ? "was " : "",
               death.text);
    notes_add(&capture.notes, NOTE_DIED, "died: %s", death.text);
    bool is_bystander = !watch->trap.is_culprit && watch->session.process.target.threads.len > 1;
    if (captured)
        assemble_last_seen(&watch->session, &capture, &watch->trap.last_seen,
                           is_bystander ? ", the one that was traced and not known to be the cause,"
                                        : "");
    enum outcome outcome = OUTCOME_FAILED;
    if (captured)
        outcome = write_result(watch, &capture);
    else
        point_to_last_snapshot(watch, why.message);
    if (watch->trap.dying)
        exit_trap_release(&watch->trap);
    return outcome;
}
