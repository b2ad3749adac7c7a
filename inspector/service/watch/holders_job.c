#include "service/watch/holders_job.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/available_memory.h"
#include "base/clock.h"
#include "report/heap_graph.h"
#include "service/store.h"

#define CHECK_SECONDS 0.1
/* The time between routine jobs is at least this many times the length of the last job. */
#define ROUTINE_COST 20

/* These are percentages of the memory limit. A process is near the limit when NEAR_LIMIT is used
 * and the process itself has MIN_SHARE. It then gets a new job each time that it grows by
 * MIN_GROWTH. */
enum { NEAR_LIMIT = 70, MIN_SHARE = 5, MIN_GROWTH = 4 };

/* The body of the job. It exits with a nonzero status after a failure that deserves a warning. */
static _Noreturn void write_holders(struct session *session, const struct output_dir *output_dir,
                                    bool is_first, bool is_quiet)
{
    struct heap_graph heap_graph;
    struct paths paths;
    struct profile profile;
    struct error error;
    int pid = session->target->pid;
    prctl(PR_SET_PDEATHSIG, (long)SIGKILL);
    set_oom_score(1000);
    struct heap_graph_request request = {
        .snapshot = FRUGAL_REQUEST, .view = &(struct view){0}, .is_quick = true};
    bool is_taken = session_refresh(session, &error) &&
                    heap_graph_build(&heap_graph, session, &request, &error);
    /* A graph that was read while the process died must not replace a good profile. */
    if (!process_has_same_image(&session->process) || process_is_dying(&session->process))
        _exit(EXIT_SUCCESS);
    AUTO_FREE char *name = store_holders_name(pid);
    if (is_taken) {
        paths_open(&paths, &heap_graph.graph);
        heap_graph_holders(&heap_graph, &paths, NULL, &profile);
        if (is_first)
            store_keep_older(output_dir->folder, name, ".pb.gz");
        if (store_making_room(output_dir->folder, name, 0666, &profile))
            _exit(EXIT_SUCCESS);
        error_set(&error, ERROR_OTHER, "%s; check the folder", strerror(errno));
    }
    if (!is_quiet && error.kind != ERROR_NO_ALLOCATOR)
        events_say(output_dir->events, "warning: no %s/%s: %s", output_dir->settings->folder, name,
                   error.message);
    _exit(error.kind != ERROR_NO_ALLOCATOR);
}

static bool is_running(struct holders_job *job)
{
    siginfo_t end = {0};
    int pid = *job->pid;
    if (pid && (waitid(P_PID, (id_t)pid, &end, WEXITED | WNOHANG | WNOWAIT) || end.si_pid)) {
        /* Clear the PID before reaping the job. Afterwards it may belong to another process, which
         * the tracer must not signal. */
        *job->pid = 0;
        waitpid(pid, NULL, 0);
        job->has_failed |= end.si_status != 0;
        job->last_seconds = clock_seconds() - job->start;
    }
    return *job->pid;
}

void holders_job_consider(struct holders_job *job, struct holders_plan *plan,
                          struct session *session, const struct output_dir *output_dir,
                          bool is_routine)
{
    double now = clock_seconds(), interval = output_dir->settings->interval;
    if (is_running(job) || now < plan->next_check)
        return;
    plan->next_check = now + CHECK_SECONDS;
    uint64_t resident = process_resident(&session->process);
    struct room available = available_memory_of_process(session->process.folder);
    uint64_t unit = available.limit / 100;
    bool is_near = available.limit - MIN(available.left, available.limit) >= NEAR_LIMIT * unit &&
                   resident >= MIN_SHARE * unit;
    bool is_due = now >= plan->earliest || resident >= 2 * plan->resident;
    if (!(is_near && resident >= plan->resident + MIN_GROWTH * unit) &&
        !((is_near || is_routine) && is_due)) {
        /* A process that has little of the memory can be checked less often. */
        plan->next_check += resident < MIN_SHARE * unit ? 4 * CHECK_SECONDS : 0;
        return;
    }
    job->start = now;
    int pid = fork();
    if (!pid)
        write_holders(session, output_dir, !plan->has_begun, job->has_failed);
    *job->pid = MAX(pid, 0);
    *plan = (struct holders_plan){
        resident, now, interval > 0 ? now + MAX(interval, ROUTINE_COST * job->last_seconds) : NEVER,
        true};
}
