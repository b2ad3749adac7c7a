#include "service/watch/deaths.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/ranges.h"
#include "service/watch/last_profile.h"
#include "service/watch/readers.h"
#include "service/watch/snapshotter.h"
#include "service/watch/writer.h"
#include "snapshot/root_pages.h"

/* The reaper comes two seconds after an OOM kill. If the victim still had memory after that, as it
 * does where that is shared, the kernel would kill another process. */
#define MAX_OOM_HOLD_SECONDS 1.8
/* While we are inside a read, to let the victim go would free nothing, and the kernel would kill
 * another process. A read of a page in swap lasts until the reaper has come, which may be late on a
 * busy machine. */
#define MAX_OOM_READ_SECONDS 10.0
/* A released victim gives up its address space as soon as it gets a processor. */
#define MAX_LEAVING_SECONDS 1.0
/* After any other death, the copy delays a restart by no more than this. */
#define MAX_HOLD_SECONDS 60.0
/* Of the processes that die together, only this many of the largest are copied. */
enum { MAX_COPIES = 4 };

/* Returns whether this is the ordinary end of a discovered process that never had a snapshot. Most
 * children end that way, and get no profile and no message. */
static bool is_uneventful(const struct tracee *tracee)
{
    int status = tracee->trap.wait_status, signal = WTERMSIG(status);
    return tracee->remains.slot.is_discovered && !tracee->remains.slot.newest &&
           (status < 0 || WIFEXITED(status) || signal == SIGTERM || signal == SIGINT ||
            signal == SIGHUP || signal == SIGPIPE);
}

static bool was_killed(const struct tracee *tracee)
{
    return tracee->trap.dying && WTERMSIG(tracee->trap.wait_status) == SIGKILL;
}

static bool deserves_copy(const struct watch *watch, const struct tracee *tracee)
{
    return settings_want_copy(watch->settings) && session_has_census(&tracee->session) &&
           (watch->copying < MAX_COPIES || !tracee->slot->is_discovered) &&
           (was_killed(tracee) || signal_dumps_core(WTERMSIG(tracee->trap.wait_status)));
}

/* Whether the final profile would be a census that reads all of the heap. */
static bool needs_all_pages(const struct session *session)
{
    vec_each (heap, &session->heaps)
        if ((*heap)->has_census && (*heap)->allocator->prefetch)
            return false;
    return !session_may_have_samples(session);
}

/* Without the roots and the allocator's records, the rest is of little use. */
static range_vec list_first_pages(const struct session *session)
{
    range_vec ranges = {0};
    root_pages_list(session, &ranges);
    vec_each (page, &session->cache.pages)
        vec_push(&ranges, {*page * PAGE, (*page + 1) * PAGE});
    ranges_merge(&ranges);
    return ranges;
}

static void start_copy(struct watch *watch, struct tracee *tracee, double start)
{
    struct remains *remains = &tracee->remains;
    if (tracee->copy && tracee->copy->is_cancelled)
        last_copy_free(&tracee->copy);
    if (!tracee->copy && !(tracee->copy = last_copy_start(tracee->pid, watch->folder, 0)))
        return;
    /* The threads' stacks are found through the mappings, which must be the last ones. */
    if (remains->awaits_census)
        session_refresh_modules(&tracee->session, &(struct error){0});
    remains->deadline = start + (remains->ending.is_oom ? MAX_OOM_HOLD_SECONDS : MAX_HOLD_SECONDS);
    remains->is_copying = true;
    watch->copying++;
    last_copy_order(tracee->copy,
                    (struct last_order){tracee->trap.dying, list_first_pages(&tracee->session),
                                        remains->deadline, remains->ending.is_oom, &watch->turn});
}

static void swap_reserve(struct watch *watch, struct tracee *tracee)
{
    page_cache_swap(&tracee->session.cache, &watch->reserve);
    watch->is_reserve_lent = tracee->remains.has_reserve = !tracee->remains.has_reserve;
}

void death_begin(struct watch *watch, struct tracee *tracee)
{
    struct remains *remains = &tracee->remains;
    const struct process_slot *slot = tracee->slot;
    double start = clock_seconds();
    last_copy_drop_ballast(tracee->copy);
    remains->slot = (__typeof__(remains->slot)){slot->is_discovered, slot->oldest, slot->newest,
                                                slot->newest_time};
    if (is_uneventful(tracee))
        return;
    if (was_killed(tracee)) {
        struct process *process = &tracee->session.process;
        readers_hold(watch);
        process->reader = tracee->trap.dying;
        process->avoids_swap = process_uses_swap(process) &&
                               oom_describe_death(&tracee->oom, tracee->trap.wait_status).is_oom;
        if (process->avoids_swap)
            readers_kill_job(watch);
    }
    if (!watch->is_reserve_lent)
        swap_reserve(watch, tracee);
    bool is_readable = last_profile_prepare(tracee),
         copies = is_readable && deserves_copy(watch, tracee);
    remains->awaits_census = copies && needs_all_pages(&tracee->session);
    if (is_readable && !remains->awaits_census)
        last_profile_take(tracee);
    /* A container's cgroup may be removed as soon as the process is gone. */
    remains->ending = oom_describe_death(&tracee->oom, tracee->trap.wait_status);
    remains->reads_end_by = remains->ending.is_oom ? start + MAX_OOM_READ_SECONDS : 0;
    if (copies)
        start_copy(watch, tracee, start);
    if (is_readable)
        session_hold_binaries(&tracee->session);
}

/* When the first process of a PID namespace ends, the kernel kills all the others, including us. So
 * that process is held until its results are written. */
static bool must_hold(const struct tracee *tracee)
{
    return tracee->pid == 1;
}

/* Even a read of /proc/PID/stat could make us the last user of the address space (readers.h). So
 * nothing of ours goes on until the victim has given that up, unless others are dying too. */
static void await_leaving(const struct watch *watch, const struct tracee *tracee)
{
    double deadline = clock_seconds() + MAX_LEAVING_SECONDS;
    while (tracee->remains.ending.is_oom && !watch->has_deaths_waiting &&
           !process_has_left_memory(&tracee->session.process) && clock_seconds() < deadline)
        sleep_seconds(1e-4);
}

static void let_go(struct watch *watch, struct tracee *tracee)
{
    bool holds_readers = was_killed(tracee);
    if (holds_readers)
        readers_await(watch, tracee->remains.reads_end_by);
    if (tracee->trap.dying)
        exit_trap_release(&tracee->trap);
    if (holds_readers) {
        await_leaving(watch, tracee);
        readers_plan_resumption(watch);
    }
}

bool death_is_copied(struct watch *watch, struct tracee *tracee)
{
    if (tracee->copy->is_done)
        return true;
    if (!tracee->trap.dying || clock_seconds() <= tracee->remains.deadline)
        return false;
    last_copy_cancel(tracee->copy);
    thread_keeper_stop(&tracee->keeper, &tracee->trap.last);
    if (must_hold(tracee))
        return false;
    if (last_copy_lock_out(tracee->copy)) {
        let_go(watch, tracee);
        last_copy_readmit(tracee->copy);
    } else if (clock_seconds() > tracee->remains.reads_end_by) {
        let_go(watch, tracee);
    }
    return false;
}

/* Ends all that reads the tracee. If the copy has failed, a census may still be had. */
static void collect(struct watch *watch, struct tracee *tracee)
{
    struct remains *remains = &tracee->remains;
    thread_keeper_stop(&tracee->keeper, tracee->trap.dying ? &tracee->trap.last : NULL);
    if (remains->is_copying) {
        last_copy_join(tracee->copy);
        watch->copying--;
    } else {
        last_copy_free(&tracee->copy);
    }
    remains->is_copying = false;
    if (!remains->awaits_census || (tracee->copy && tracee->copy->is_usable))
        return;
    if (tracee->trap.dying && process_has_same_image(&tracee->session.process))
        last_profile_take(tracee);
    else
        error_set(&remains->why, ERROR_OTHER, "its memory was gone before it could be read");
    remains->awaits_census = false;
}

static enum outcome have_written(struct watch *watch, struct tracee *tracee, int *writer)
{
    const struct remains *remains = &tracee->remains;
    const struct watch_settings *settings = watch->settings;
    bool has_copy = tracee->copy && tracee->copy->is_usable,
         has_result = remains->has_snapshot || has_copy;
    if (!settings_follow_many(settings))
        snapshotter_stop(&watch->snapshotter);
    if (is_copy_of_us(&tracee->session.process) && !has_result && settings->steps_aside)
        return OUTCOME_FAILED;
    bool is_expected =
        !has_result && remains->why.kind == ERROR_NO_ALLOCATOR &&
        (remains->slot.is_discovered || settings->expects_children || watch->has_had_children);
    if (!is_expected || remains->ending.was_killed)
        events_say(watch->events, "process %d %s%s", tracee->pid,
                   remains->ending.was_killed ? "was " : "", remains->ending.text);
    if (tracee->copy && !has_copy)
        events_say(watch->events, "no report of process %d: %s", tracee->pid,
                   tracee->copy->why.message);
    if (!has_copy)
        writer_point_to_holders(watch, tracee->pid, " a little earlier");
    if (!has_result && !is_expected)
        last_profile_explain_lack(watch, tracee);
    if (!has_result)
        return is_expected ? OUTCOME_COMPLETE : OUTCOME_FAILED;
    if (!must_hold(tracee) && (*writer = writer_start(watch, tracee)) > 0)
        return OUTCOME_COMPLETE;
    *writer = 0;
    return writer_run_here(watch, tracee);
}

enum outcome death_finish(struct watch *watch, struct tracee *tracee, int *writer)
{
    *writer = 0;
    collect(watch, tracee);
    if (!must_hold(tracee))
        let_go(watch, tracee);
    else if (tracee->trap.dying)
        last_threads_note_exit(&tracee->trap.last, tracee->trap.dying,
                               tracee->session.target->machine);
    enum outcome outcome =
        is_uneventful(tracee) ? OUTCOME_COMPLETE : have_written(watch, tracee, writer);
    snapshot_free(&tracee->remains.snapshot);
    if (tracee->remains.has_reserve)
        swap_reserve(watch, tracee);
    let_go(watch, tracee);
    return outcome;
}
