#include "service/watch/holders_job.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/available_memory.h"
#include "base/clock.h"
#include "base/spill.h"
#include "report/heap_graph.h"
#include "service/store.h"

/* The time between routine jobs is at least this many times the length of the last job. */
#define ROUTINE_COST 100
/* While memory is short, a job is due each time that the process grows by this percentage of its
 * limit. */
enum { MIN_GROWTH = 4 };
/* The job may take this share of the memory that is left. */
#define MEMORY_SHARE 0.5

static int give_up(void *context)
{
    const struct output_dir *output_dir = context;
    if (output_dir)
        events_say(output_dir->events,
                   "warning: the holders are not written ahead of a kill, since too little memory "
                   "is left for that; run the watch outside the process's cgroup");
    return EXIT_FAILURE;
}

/* The body of the job. It exits with a nonzero status after a failure that deserves a warning. */
static _Noreturn void write_holders(struct session *session, const struct output_dir *output_dir,
                                    bool is_quiet)
{
    struct heap_graph heap_graph;
    struct paths paths;
    struct profile profile;
    struct error error;
    int pid = session->target->pid;
    prctl(PR_SET_NAME, "heapinspect-job");
    set_oom_score(1000);
    available_memory_restrict(MEMORY_SHARE);
    /* The pages of temporary files would press on a process that is short of memory already. */
    spill_allow(NULL);
    alloc_set_last_resort((struct last_resort){give_up, is_quiet ? NULL : (void *)output_dir});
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
        if (store_holders(output_dir->folder, pid, &profile) != HOLDERS_FAILED)
            _exit(EXIT_SUCCESS);
        error_set(&error, ERROR_OTHER, "%s; check the folder", strerror(errno));
    }
    if (!is_quiet && error.kind != ERROR_NO_ALLOCATOR)
        events_say(output_dir->events, "warning: no %s/%s: %s", output_dir->settings->folder, name,
                   error.message);
    _exit(error.kind != ERROR_NO_ALLOCATOR);
}

/* The tracer can stop the job only once it knows the job's PID, so the job reads nothing before. */
static void await_publication(const struct holders_job *job, int parent)
{
    prctl(PR_SET_PDEATHSIG, (long)SIGKILL);
    while (getppid() == parent && *job->pid != getpid())
        sleep_seconds(1e-3);
    if (getppid() != parent)
        _exit(EXIT_SUCCESS);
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
        job->has_failed |= end.si_code == CLD_EXITED && end.si_status != 0;
        job->last_seconds = clock_seconds() - job->start;
    }
    return *job->pid;
}

void holders_job_consider(struct holders_job *job, struct holders_plan *plan,
                          struct session *session, const struct output_dir *output_dir,
                          const struct pressure *pressure, bool is_routine)
{
    double now = clock_seconds(), interval = output_dir->settings->interval;
    bool is_busy = is_running(job);
    /* To read pages back from swap would press on a process that is short of memory. */
    if (is_busy && pressure->is_swapped && job->target == session->target->pid)
        kill(*job->pid, SIGKILL);
    if (is_busy || pressure->is_swapped)
        return;
    uint64_t resident = pressure->resident;
    bool is_due = (now >= plan->earliest && now >= job->start + ROUTINE_COST * job->last_seconds) ||
                  (plan->resident && resident >= 2 * plan->resident),
         has_grown = resident >= plan->resident + pressure->limit / 100 * MIN_GROWTH;
    if (!(pressure->is_high && has_grown) && !((pressure->is_high || is_routine) && is_due))
        return;
    job->start = now;
    job->target = session->target->pid;
    int parent = getpid(), pid = fork();
    if (!pid) {
        await_publication(job, parent);
        write_holders(session, output_dir, job->has_failed);
    }
    *job->pid = MAX(pid, 0);
    *plan = (struct holders_plan){resident, interval > 0 ? now + interval : NEVER};
}
