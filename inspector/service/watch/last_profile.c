#include "service/watch/last_profile.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/text.h"
#include "profile/subtract.h"
#include "report/assemble.h"
#include "service/store.h"
#include "service/watch/readers.h"
#include "service/watch/snapshotter.h"
#include "snapshot/snapshot.h"

#define WAS_GONE "its memory was gone before it could be read"

/* Copies what the profile needs from the dying process. Memory may be exhausted now, so in the
 * usual case nothing is allocated until the copy is made. */
static bool snapshot_dying(struct tracee *tracee, struct snapshot *snapshot, struct error *why)
{
    struct session *session = &tracee->session;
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
    if (!snapshot_take_best(session, FRUGAL_REQUEST, snapshot, why))
        return false;
    snapshot_add_stack(session, &tracee->trap.last_seen);
    session_hold_binaries(session);
    return true;
}

static void point_to_holders(const struct watch *watch, const struct tracee *tracee)
{
    AUTO_FREE char *name = store_holders_name(tracee->pid);
    if (watch->settings->writes_holders && !faccessat(watch->folder, name, F_OK, 0))
        events_say(watch->events, "what held the memory of process %d is in %s/%s", tracee->pid,
                   watch->settings->folder, name);
}

static void point_to_last_snapshot(const struct watch *watch, const struct tracee *tracee,
                                   const char *why)
{
    const struct slot *slot = tracee->slot;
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

/* Symbolizes the copy, stores it as the final profile, and shows it. The tracee's memory is no
 * longer needed. */
static enum outcome write_result(const struct watch *watch, struct tracee *tracee,
                                 struct snapshot *snapshot)
{
    const struct events *events = watch->events;
    bool is_bystander = !tracee->trap.is_culprit && tracee->session.target->threads.len > 1;
    binary_cache_go_online(watch->binaries, &tracee->session.modules);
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
    if (!stored || !settings_follow_many(watch->settings))
        events->show(events->context, &profile);
    if (!settings_follow_many(watch->settings))
        show_growth(watch, tracee->pid, tracee->slot->oldest, &profile);
    return stored ? outcome : OUTCOME_FAILED;
}

/* Forks a writer, and returns its PID or -1. Writers run one at a time: each first waits for the
 * end of a pipe that its predecessor holds open. */
static int start_writer(struct watch *watch, struct tracee *tracee, struct snapshot *snapshot)
{
    int done[2];
    if (pipe2(done, O_CLOEXEC))
        return -1;
    page_cache_share(&tracee->session.cache, true);
    int pid = fork();
    if (!pid) {
        set_oom_score(0);
        (void)!read(watch->last_writer, &(char){0}, 1);
        _exit((int)write_result(watch, tracee, snapshot));
    }
    page_cache_share(&tracee->session.cache, false);
    close(done[1]);
    close_indirect(pid > 0 ? &watch->last_writer : &done[0]);
    watch->last_writer = pid > 0 ? done[0] : watch->last_writer;
    /* The reserve is now shared with the writer and would fault on the next write, so have it made
     * anew. */
    watch->reserved_pages = 0;
    return pid;
}

/* Returns whether this is the ordinary end of a discovered process that never had a snapshot. Most
 * children end that way, and get no profile and no message. */
static bool is_uneventful(const struct tracee *tracee)
{
    int status = tracee->trap.wait_status, signal = WTERMSIG(status);
    return tracee->slot->is_discovered && !tracee->slot->newest &&
           (status < 0 || WIFEXITED(status) || signal == SIGTERM || signal == SIGINT ||
            signal == SIGHUP || signal == SIGPIPE);
}

static enum outcome take_and_write(struct watch *watch, struct tracee *tracee, int *writer)
{
    CLEANUP(snapshot_free) struct snapshot snapshot = {0};
    struct error why = {0};
    bool was_killed = tracee->trap.dying && WTERMSIG(tracee->trap.wait_status) == SIGKILL;
    if (was_killed)
        readers_hold(watch);
    bool is_taken = snapshot_dying(tracee, &snapshot, &why),
         is_one_of_many = settings_follow_many(watch->settings);
    /* A container's cgroup may be removed as soon as the process is gone. */
    struct death death = oom_describe_death(&tracee->oom, tracee->trap.wait_status);
    /* When the first process of a PID namespace ends, the kernel kills all the others, including
     * us. So that process is held until its profile is written. */
    bool must_hold = tracee->pid == 1;
    if (was_killed)
        readers_await(watch);
    if (tracee->trap.dying && !must_hold)
        exit_trap_release(&tracee->trap);
    if (!is_one_of_many)
        snapshotter_stop(&watch->snapshotter);
    if (is_copy_of_us(&tracee->session.process) && !is_taken && watch->settings->steps_aside)
        return OUTCOME_FAILED;
    bool is_expected = !is_taken && why.kind == ERROR_NO_ALLOCATOR &&
                       (is_one_of_many || watch->settings->writes_holders);
    if (!is_expected || death.was_killed || !is_one_of_many)
        events_say(watch->events, "process %d %s%s", tracee->pid, death.was_killed ? "was " : "",
                   death.text);
    point_to_holders(watch, tracee);
    notes_add_fact(&snapshot.notes, NOTE_DIED, "died", "%s", death.text);
    if (!is_taken && !is_expected)
        point_to_last_snapshot(watch, tracee, why.message);
    if (!is_taken)
        return is_expected ? OUTCOME_COMPLETE : OUTCOME_FAILED;
    if (is_one_of_many && !must_hold && (*writer = start_writer(watch, tracee, &snapshot)) > 0)
        return OUTCOME_COMPLETE;
    *writer = 0;
    /* Wait for the earlier writers, which would be killed with the namespace. */
    if (must_hold)
        (void)!read(watch->last_writer, &(char){0}, 1);
    enum outcome outcome = write_result(watch, tracee, &snapshot);
    watch->binaries->locator.is_offline = true;
    return outcome;
}

enum outcome last_profile_take(struct watch *watch, struct tracee *tracee, int *writer)
{
    *writer = 0;
    page_cache_swap(&tracee->session.cache, &watch->reserve);
    enum outcome outcome =
        is_uneventful(tracee) ? OUTCOME_COMPLETE : take_and_write(watch, tracee, writer);
    page_cache_swap(&tracee->session.cache, &watch->reserve);
    if (tracee->trap.dying)
        exit_trap_release(&tracee->trap);
    return outcome;
}
