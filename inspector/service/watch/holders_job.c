#include "service/watch/holders_job.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/available_memory.h"
#include "base/clock.h"
#include "report/heap_graph.h"
#include "service/store.h"

#define LOOK_SECONDS 0.1
#define ROUTINE_COST 20 /* a routine one takes at most this part of the time */

/* In hundredths of the limit: how full it must be, how much of it a process must have, and by how
 * much that must have grown since its last. */
enum { NEAR = 70, MIN_SHARE = 5, MIN_GROWTH = 4 };

static _Noreturn void write_holders(struct session *session, const struct shelf *shelf,
                                    bool is_first, bool is_quiet)
{
    struct heap_graph heap_graph;
    struct paths paths;
    struct profile profile;
    struct error error;
    int pid = session->target->pid;
    prctl(PR_SET_PDEATHSIG, (long)SIGKILL);
    set_oom_score(1000);
    session->options.never_copies = true;
    bool is_taken = session_refresh(session, &error) &&
                    heap_graph_build_unpaused(&heap_graph, session, &(struct view){0}, &error);
    /* What was read while it died must not replace a good one. */
    if (!process_has_same_image(&session->process) || process_is_dying(&session->process))
        _exit(EXIT_SUCCESS);
    AUTO_FREE char *name = store_holders_name(pid);
    if (is_taken) {
        paths_open(&paths, &heap_graph.graph);
        heap_graph_holders(&heap_graph, &paths, NULL, &profile);
        if (is_first)
            store_keep_older(shelf->folder, name, ".pb.gz");
        if (store_at_any_cost(shelf->folder, name, 0666, &profile))
            _exit(EXIT_SUCCESS);
        error_set(&error, ERROR_OTHER, "%s; check the folder", strerror(errno));
    }
    if (!is_quiet && error.kind != ERROR_NO_ALLOCATOR)
        events_say(shelf->events, "warning: no %s/%s: %s", shelf->settings->folder, name,
                   error.message);
    _exit(error.kind != ERROR_NO_ALLOCATOR);
}

static bool is_running(struct holders_job *job)
{
    siginfo_t end = {0};
    int pid = *job->pid;
    if (pid && (waitid(P_PID, (id_t)pid, &end, WEXITED | WNOHANG | WNOWAIT) || end.si_pid)) {
        /* Once it is reaped, its PID may be another's. */
        *job->pid = 0;
        waitpid(pid, NULL, 0);
        job->has_failed |= end.si_status != 0;
        job->last_seconds = clock_seconds() - job->start;
    }
    return *job->pid;
}

void holders_job_consider(struct holders_job *job, struct holders_plan *plan,
                          struct session *session, const struct shelf *shelf, bool is_routine)
{
    double now = clock_seconds(), interval = shelf->settings->interval;
    if (is_running(job) || now < plan->next_look)
        return;
    plan->next_look = now + LOOK_SECONDS;
    uint64_t resident = process_resident(&session->process);
    struct room room = available_memory_of_process(session->process.folder);
    uint64_t unit = room.limit / 100;
    bool is_near =
        room.limit - MIN(room.left, room.limit) >= NEAR * unit && resident >= MIN_SHARE * unit;
    bool is_due = now >= plan->earliest || resident >= 2 * plan->resident;
    if (!(is_near && resident >= plan->resident + MIN_GROWTH * unit) &&
        !((is_near || is_routine) && is_due)) {
        /* Far from the limit, or with little of it, a process can do with fewer looks. */
        plan->next_look += resident < MIN_SHARE * unit ? 4 * LOOK_SECONDS : 0;
        return;
    }
    job->start = now;
    int pid = fork();
    if (!pid)
        write_holders(session, shelf, !plan->has_begun, job->has_failed);
    *job->pid = MAX(pid, 0);
    *plan = (struct holders_plan){
        resident, now, interval > 0 ? now + MAX(interval, ROUTINE_COST * job->last_seconds) : NEVER,
        true};
}
