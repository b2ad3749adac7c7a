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
#include "service/watch/scout.h"
#include "snapshot/snapshot.h"

#define WAS_GONE "its memory was gone before it could be read"

/* Until the copy is made, nothing here needs new memory, in the usual case. */
static bool capture_dying(struct ward *ward, struct capture *capture, struct error *why)
{
    struct session *session = &ward->session;
    if (!ward->trap.dying)
        return session_is_profiling(session) || session_has_census(session) || !ward->version
                   ? fail(why, WAS_GONE)
                   : session_explain_no_profile(session, why);
    session->process.reader = ward->trap.dying;
    session->options.hold = HOLD_ALREADY;
    bool is_prepared = board_prepare(&ward->series->board, session, &ward->version);
    bool is_ready = session_is_profiling(session) || (is_prepared && session_has_census(session));
    if (!(is_ready && process_has_same_image(&session->process))) {
        session_doubt_heaps(session);
        if (!session_refresh(session, why))
            return fail(why, WAS_GONE);
    }
    if (is_copy_of_us(&session->process))
        return fail_as(why, ERROR_NO_ALLOCATOR, "the command never started");
    board_take_threads(&ward->series->board, session);
    if (!capture_take_best(session, capture, why))
        return false;
    copy_stack(session, &ward->trap.last_seen);
    session_hold_binaries(session);
    return true;
}

static void point_to_holders(const struct watch *watch, const struct ward *ward)
{
    AUTO_FREE char *name = store_holders_name(ward->pid);
    if (watch->settings->writes_holders && !faccessat(watch->folder, name, F_OK, 0))
        events_say(watch->events, "what held the memory of process %d is in %s/%s", ward->pid,
                   watch->settings->folder, name);
}

static void point_to_last_snapshot(const struct watch *watch, const struct ward *ward,
                                   const char *why)
{
    const struct series *series = ward->series;
    AUTO_FREE char *name = store_snapshot_name(ward->pid, series->newest);
    double age = (double)(clock_nanos(CLOCK_MONOTONIC) - series->newest_time) / 1e9;
    if (series->newest)
        events_say(watch->events, "no final profile: %s; the last snapshot is %s/%s, %s old", why,
                   watch->settings->folder, name, human_seconds(age).text);
    else
        events_say(watch->events, "no final profile, and no snapshot either: %s", why);
}

static void show_growth(const struct watch *watch, int pid, uint64_t sequence, struct profile *last)
{
    AUTO_FREE char *name = store_snapshot_name(pid, sequence);
    CLEANUP(profile_free) struct profile oldest = {0};
    if (!sequence || !store_load(watch->folder, name, &oldest) || oldest.kind != last->kind ||
        !profile_subtract(last, &oldest, &(struct error){0}))
        return;
    notes_free(&last->notes);
    notes_add(&last->notes, NOTE_BEFORE, "before: %s/%s, %s earlier", watch->settings->folder, name,
              human_seconds((double)last->duration_nanos / 1e9).text);
    watch->events->show(watch->events->context, last);
}

static enum outcome write_result(const struct watch *watch, struct ward *ward,
                                 struct capture *capture)
{
    const struct events *events = watch->events;
    bool is_bystander = !ward->trap.is_culprit && ward->session.target->threads.len > 1;
    binary_cache_go_online(watch->binaries, &ward->session.modules);
    assemble_last_seen(&ward->session, capture, &ward->trap.last_seen,
                       is_bystander ? ", the one that was traced and not known to be the cause,"
                                    : "");
    CLEANUP(profile_free) struct profile profile;
    assemble_profile(&ward->session, capture, &profile);
    if (!profile.samples.len && notes_find(&profile.notes, NOTE_MEMORY_REAPED)) {
        events_say(events,
                   "no final profile of process %d: the kernel took its memory back before it "
                   "could be read; see its last snapshot",
                   ward->pid);
        return OUTCOME_FAILED;
    }
    AUTO_FREE char *name = store_final_name(ward->pid);
    store_keep_older(watch->folder, name, ".pb.gz");
    bool stored = store_at_any_cost(watch->folder, name, 0666, &profile);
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
        show_growth(watch, ward->pid, ward->series->oldest, &profile);
    return stored ? outcome : OUTCOME_FAILED;
}

/* Returns -1 if none can be started. */
static int start_writer(struct watch *watch, struct ward *ward, struct capture *capture)
{
    int done[2];
    if (pipe2(done, O_CLOEXEC))
        return -1;
    page_cache_share(&ward->session.cache, true);
    int pid = fork();
    if (!pid) {
        set_oom_score(0);
        (void)!read(watch->last_writer, &(char){0}, 1);
        _exit((int)write_result(watch, ward, capture));
    }
    page_cache_share(&ward->session.cache, false);
    close(done[1]);
    close_indirect(pid > 0 ? &watch->last_writer : &done[0]);
    watch->last_writer = pid > 0 ? done[0] : watch->last_writer;
    /* The pages that it shares would fault when they are next written. */
    watch->reserved_pages = 0;
    return pid;
}

/* Most children end so, and are of no interest. */
static bool is_uneventful(const struct ward *ward)
{
    int status = ward->trap.wait_status, signal = WTERMSIG(status);
    return ward->series->is_relative && !ward->series->newest &&
           (status < 0 || WIFEXITED(status) || signal == SIGTERM || signal == SIGINT ||
            signal == SIGHUP || signal == SIGPIPE);
}

static enum outcome take(struct watch *watch, struct ward *ward, int *writer)
{
    CLEANUP(capture_free) struct capture capture = {0};
    struct error why = {0};
    bool was_killed = ward->trap.dying && WTERMSIG(ward->trap.wait_status) == SIGKILL;
    if (was_killed)
        readers_hold(watch);
    bool captured = capture_dying(ward, &capture, &why),
         is_one_of_many = settings_follow_many(watch->settings);
    /* A container's cgroup may be removed as soon as the process is gone. */
    struct death death = oom_describe_death(&ward->oom, ward->trap.wait_status);
    /* The end of a namespace's first process is the end of all in it, and so of us. */
    bool must_hold = ward->pid == 1;
    if (was_killed)
        readers_await(watch);
    if (ward->trap.dying && !must_hold)
        exit_trap_release(&ward->trap);
    if (!is_one_of_many)
        scout_stop(&watch->scout);
    if (is_copy_of_us(&ward->session.process) && !captured && watch->settings->steps_aside)
        return OUTCOME_FAILED;
    bool is_expected = !captured && why.kind == ERROR_NO_ALLOCATOR &&
                       (is_one_of_many || watch->settings->writes_holders);
    if (!is_expected || death.was_killed || !is_one_of_many)
        events_say(watch->events, "process %d %s%s", ward->pid, death.was_killed ? "was " : "",
                   death.text);
    point_to_holders(watch, ward);
    notes_add(&capture.notes, NOTE_DIED, "died: %s", death.text);
    if (!captured && !is_expected)
        point_to_last_snapshot(watch, ward, why.message);
    if (!captured)
        return is_expected ? OUTCOME_COMPLETE : OUTCOME_FAILED;
    if (is_one_of_many && !must_hold && (*writer = start_writer(watch, ward, &capture)) > 0)
        return OUTCOME_COMPLETE;
    *writer = 0;
    /* Those that are still being written would end with the namespace. */
    if (must_hold)
        (void)!read(watch->last_writer, &(char){0}, 1);
    enum outcome outcome = write_result(watch, ward, &capture);
    watch->binaries->locator.is_offline = true;
    return outcome;
}

enum outcome last_profile_take(struct watch *watch, struct ward *ward, int *writer)
{
    *writer = 0;
    page_cache_swap(&ward->session.cache, &watch->reserve);
    enum outcome outcome = is_uneventful(ward) ? OUTCOME_COMPLETE : take(watch, ward, writer);
    page_cache_swap(&ward->session.cache, &watch->reserve);
    if (ward->trap.dying)
        exit_trap_release(&ward->trap);
    return outcome;
}
