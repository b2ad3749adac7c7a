#include "target/vigil.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>

#include "base/clock.h"
#include "base/files.h"
#include "target/ptrace.h"

enum {
    STAT_FLAGS = 9,
    STAT_PENDING = 31,
    FLAG_EXITING = 0x4,
    FLAG_SIGNALED = 0x400,
    MOST_TRIED = 64
};
#define SEIZE_PATIENCE 0.05
#define EXEC_PATIENCE 0.5
#define SETTLING_SECONDS 60.0

static int leader_of(const struct vigil *vigil)
{
    return vigil->process->target.pid;
}

bool vigil_traces(const struct vigil *vigil, int tid)
{
    return tid == vigil->others[0] || tid == vigil->others[1] ||
           (vigil->has_leader && tid == leader_of(vigil));
}

bool vigil_is_armed(const struct vigil *vigil)
{
    return vigil->has_leader || vigil->others[0] || vigil->others[1];
}

static bool trusts_others(const struct vigil *vigil)
{
    return (vigil->others[0] || vigil->others[1]) &&
           (vigil->last_thread_exit <= 0 ||
            clock_seconds() - vigil->last_thread_exit > SETTLING_SECONDS);
}

static void forget(struct vigil *vigil, int tid)
{
    vigil->has_leader &= tid != leader_of(vigil);
    for (size_t i = 0; i < COUNT_OF(vigil->others); i++)
        if (vigil->others[i] == tid)
            vigil->others[i] = 0;
}

static bool will_live(const struct process *process, int tid)
{
    return !(process_thread_stat(process, tid, STAT_PENDING) >> (SIGKILL - 1) & 1) &&
           !(process_thread_stat(process, tid, STAT_FLAGS) & (FLAG_EXITING | FLAG_SIGNALED)) &&
           !state_is_dead(process_thread_state(process, tid));
}

struct recruiting {
    struct vigil *vigil;
    int leaving; /* a thread that is held at its own exit */
    int refused;
    size_t tried;
    bool found_survivor;
};

static bool seize(struct recruiting *self, int tid)
{
    const struct process *process = self->vigil->process;
    if (tid == self->leaving || !will_live(process, tid))
        return false;
    int failure = thread_seize(tid, PTRACE_O_TRACEEXIT | PTRACE_O_TRACEEXEC, SEIZE_PATIENCE);
    if (failure == EPERM) {
        /* A traced thread that calls exec takes over the main thread's id. */
        char status[STATUS_BYTES];
        process_thread_file(process, tid, "status", status, sizeof status);
        if (keyed_number(status, "TracerPid:", 10, 0) == (uint64_t)getpid())
            failure = 0;
        else if (will_live(process, tid))
            self->refused = tid;
    }
    self->found_survivor |= failure != ESRCH && will_live(process, tid);
    return !failure;
}

/* The list starts with the oldest threads, which are the least likely to end by themselves. */
static bool recruit_other(void *context, int tid)
{
    struct recruiting *self = context;
    struct vigil *vigil = self->vigil;
    if (tid != leader_of(vigil) && !vigil_traces(vigil, tid) && seize(self, tid))
        vigil->others[vigil->others[0] != 0] = tid;
    return !(vigil->others[0] && vigil->others[1]) && ++self->tried < MOST_TRIED;
}

static void recruit(struct recruiting *self)
{
    struct vigil *vigil = self->vigil;
    if (!vigil->others[0] || !vigil->others[1])
        process_each_thread(vigil->process, recruit_other, self);
    if (!vigil->has_leader && !trusts_others(vigil))
        vigil->has_leader = seize(self, leader_of(vigil));
}

bool vigil_keep(struct vigil *vigil, struct error *error)
{
    struct recruiting self = {.vigil = vigil};
    recruit(&self);
    return vigil_is_armed(vigil) || !self.refused ||
           process_explain_refusal(vigil->process, self.refused, error);
}

struct survivor_search {
    const struct vigil *vigil;
    int leaving;
    char state; /* of a thread that lives on, or 0 */
};

static bool find_survivor(void *context, int tid)
{
    struct survivor_search *search = context;
    const struct process *process = search->vigil->process;
    if (tid == search->leaving ||
        (vigil_traces(search->vigil, tid) && thread_poll(tid).event == THREAD_EXITING &&
         !thread_exits_alone(tid)))
        return true;
    char state = process_thread_state(process, tid);
    if (will_live(process, tid))
        search->state = state;
    return !search->state;
}

/* An exec ends the other threads just as exit(0) does. But its own thread lives, and sleeps until
 * they are gone. */
static bool is_exec(const struct vigil *vigil, int leaving)
{
    for (double deadline = clock_seconds() + EXEC_PATIENCE;; sleep_seconds(1e-4)) {
        struct survivor_search search = {vigil, leaving, 0};
        process_each_thread(vigil->process, find_survivor, &search);
        if (!search.state || search.state == 'D' || clock_seconds() > deadline)
            return search.state;
    }
}

/* A thread that ends by itself is held until another has taken its place. */
static bool has_successor(struct vigil *vigil, int leaving)
{
    struct recruiting self = {.vigil = vigil, .leaving = leaving};
    forget(vigil, leaving);
    vigil->last_thread_exit = clock_seconds();
    if (vigil->has_leader)
        return true;
    recruit(&self);
    return self.found_survivor || vigil_is_armed(vigil);
}

static void handle_exit(struct vigil *vigil, int tid, struct thread_report report)
{
    int status = thread_exit_status(tid);
    bool is_alone = !(status & 0x7f) && thread_exits_alone(tid);
    if (is_alone ? has_successor(vigil, tid) : !status && is_exec(vigil, tid)) {
        vigil->saw_exec |= !is_alone;
        forget(vigil, tid);
        thread_detach(tid, report);
        return;
    }
    vigil->dying = tid;
    vigil->wait_status = status;
}

static void handle(struct vigil *vigil, int tid)
{
    struct thread_report report = thread_poll(tid);
    bool is_leader = tid == leader_of(vigil);
    if (report.event == THREAD_RUNNING)
        return;
    if (report.event == THREAD_GONE) {
        forget(vigil, tid);
        if (!is_leader)
            vigil->last_thread_exit = clock_seconds();
        if (is_leader && report.wait_status >= 0) {
            vigil->wait_status = report.wait_status;
            vigil->reaped = true;
        }
        return;
    }
    vigil->has_leader |= is_leader;
    vigil->saw_exec |= report.event == THREAD_TRAP;
    if (report.event == THREAD_EXITING) {
        handle_exit(vigil, tid, report);
    } else if (is_leader && report.event == THREAD_SIGNAL && trusts_others(vigil)) {
        /* It has stopped anyway, so letting it go costs nothing. */
        vigil->has_leader = false;
        thread_detach(tid, report);
    } else {
        thread_resume(tid, report);
    }
}

void vigil_poll(struct vigil *vigil)
{
    /* The main thread's id is always tried, since an exec can hand it to a thread that we trace. */
    int tids[] = {vigil->others[0], vigil->others[1], vigil->reaped ? 0 : leader_of(vigil)};
    for (size_t i = 0; i < COUNT_OF(tids) && !vigil->dying; i++)
        if (tids[i])
            handle(vigil, tids[i]);
}

void vigil_release(struct vigil *vigil)
{
    thread_detach(vigil->dying, (struct thread_report){.event = THREAD_EXITING});
    forget(vigil, vigil->dying);
    /* The other traced threads are on their way to the same stop. */
    int tids[] = {vigil->others[0], vigil->others[1], vigil->has_leader ? leader_of(vigil) : 0};
    double deadline = clock_seconds() + 1;
    for (size_t i = 0; i < COUNT_OF(tids); i++) {
        struct thread_report report = {.event = THREAD_GONE};
        while (tids[i] && (report = thread_poll(tids[i])).event == THREAD_RUNNING &&
               clock_seconds() < deadline &&
               !state_is_dead(process_thread_state(vigil->process, tids[i])))
            sleep_seconds(1e-4);
        if (report.event == THREAD_GONE && tids[i] == leader_of(vigil))
            vigil->reaped = report.wait_status >= 0;
        if (report.event == THREAD_RUNNING)
            continue;
        if (report.event != THREAD_GONE)
            thread_detach(tids[i], report);
        forget(vigil, tids[i]);
    }
    vigil->dying = 0;
}
