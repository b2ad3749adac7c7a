#include "target/exit_trap.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>

#include "base/clock.h"
#include "base/files.h"
#include "target/ptrace.h"

/* Bounds one search for threads to trace, in a process that has thousands. */
enum { MAX_THREADS_TRIED = 64 };
/* Seconds. A seize blocks during an exec, and the exec may be waiting for a thread that we hold. */
#define SEIZE_TIMEOUT 0.05
/* Seconds to wait for an exec to show itself, or for a new child to stop. */
#define EXEC_TIMEOUT 0.5
/* Where threads come and go, the traced ones may all end before they are replaced. So for this long
 * after a traced thread has ended, the main thread is traced too. */
#define SETTLING_SECONDS 60.0

static int leader_of(const struct exit_trap *trap)
{
    return trap->process->target.pid;
}

bool exit_trap_traces(const struct exit_trap *trap, int tid)
{
    return tid == trap->others[0] || tid == trap->others[1] ||
           (trap->has_leader && tid == leader_of(trap));
}

bool exit_trap_is_armed(const struct exit_trap *trap)
{
    return trap->has_leader || trap->others[0] || trap->others[1];
}

static bool trusts_others(const struct exit_trap *trap)
{
    return (trap->others[0] || trap->others[1]) &&
           (trap->last_thread_exit <= 0 ||
            clock_seconds() - trap->last_thread_exit > SETTLING_SECONDS);
}

static void forget(struct exit_trap *trap, int tid)
{
    trap->has_leader &= tid != leader_of(trap);
    for (size_t i = 0; i < COUNT_OF(trap->others); i++)
        if (trap->others[i] == tid)
            trap->others[i] = 0;
}

struct attach_search {
    struct exit_trap *trap;
    int leaving; /* a thread that is held at its own exit */
    int refused;
    size_t tried;
    bool found_survivor;
};

static bool seize(struct attach_search *self, int tid)
{
    const struct process *process = self->trap->process;
    if (tid == self->leaving || !process_thread_will_live(process, tid))
        return false;
    unsigned forks = tid == leader_of(self->trap) ? 0 : PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK;
    int failure = thread_seize(tid, PTRACE_O_TRACEEXIT | PTRACE_O_TRACEEXEC | forks, SEIZE_TIMEOUT);
    if (failure == EPERM) {
        /* A traced thread that calls exec takes over the main thread's id. */
        char status[STATUS_BYTES];
        process_thread_file(process, tid, "status", status, sizeof status);
        if (keyed_number(status, "TracerPid:", 10, 0) == (uint64_t)getpid())
            failure = 0;
        else if (process_thread_will_live(process, tid))
            self->refused = tid;
    }
    self->found_survivor |= failure != ESRCH && process_thread_will_live(process, tid);
    return !failure;
}

static bool is_parent(const struct exit_trap *trap, int tid)
{
    char children[16];
    if (process_thread_file(trap->process, tid, "children", children, sizeof children) > 0 &&
        process_thread_will_live(trap->process, leader_of(trap)))
        return true;
    for (size_t i = 0; i < COUNT_OF(trap->parents); i++)
        if (trap->parents[i] == tid)
            return true;
    return false;
}

/* A visitor for process_each_thread(). The oldest threads come first, and they are the least likely
 * to end by themselves. */
static bool attach_other(void *context, int tid)
{
    struct attach_search *self = context;
    struct exit_trap *trap = self->trap;
    if (tid != leader_of(trap) && !exit_trap_traces(trap, tid) && !is_parent(trap, tid) &&
        seize(self, tid))
        trap->others[trap->others[0] != 0] = tid;
    return !(trap->others[0] && trap->others[1]) && ++self->tried < MAX_THREADS_TRIED;
}

static void attach_threads(struct attach_search *self)
{
    struct exit_trap *trap = self->trap;
    /* Where many threads fork, only the main one is safe. */
    bool all_fork = trap->parent_count > COUNT_OF(trap->parents) && trap->has_leader;
    if (!all_fork && (!trap->others[0] || !trap->others[1]))
        process_each_thread(trap->process, attach_other, self);
    if (!trap->has_leader && (trap->wants_leader || !trusts_others(trap)))
        trap->has_leader = seize(self, leader_of(trap));
}

bool exit_trap_keep(struct exit_trap *trap, struct error *error)
{
    struct attach_search self = {.trap = trap};
    attach_threads(&self);
    return exit_trap_is_armed(trap) || !self.refused ||
           process_explain_refusal(trap->process, self.refused, error);
}

struct survivor_search {
    const struct exit_trap *trap;
    int leaving;
    char state; /* of a thread that lives on, or 0 */
};

static bool find_survivor(void *context, int tid)
{
    struct survivor_search *search = context;
    const struct process *process = search->trap->process;
    if (tid == search->leaving ||
        (exit_trap_traces(search->trap, tid) && thread_poll(tid).event == THREAD_EXITING &&
         !thread_exits_alone(tid)))
        return true;
    char state = process_thread_state(process, tid);
    if (process_thread_will_live(process, tid))
        search->state = state;
    return !search->state;
}

/* Tells an exec from exit(0), both of which end the other threads with status 0. In an exec the
 * calling thread lives on, and sleeps until the others are gone. */
static bool is_exec(const struct exit_trap *trap, int leaving)
{
    for (double deadline = clock_seconds() + EXEC_TIMEOUT;; sleep_seconds(1e-4)) {
        struct survivor_search search = {trap, leaving, 0};
        process_each_thread(trap->process, find_survivor, &search);
        if (!search.state || search.state == 'D' || clock_seconds() > deadline)
            return search.state;
    }
}

/* Replaces a traced thread that is ending by itself, while that thread is still held. Returns false
 * if it is the last thread, so that the process is dying. */
static bool has_successor(struct exit_trap *trap, int leaving)
{
    struct attach_search self = {.trap = trap, .leaving = leaving};
    forget(trap, leaving);
    trap->last_thread_exit = clock_seconds();
    if (trap->has_leader)
        return true;
    attach_threads(&self);
    return self.found_survivor || exit_trap_is_armed(trap);
}

static void handle_exit(struct exit_trap *trap, int tid, struct thread_report report)
{
    int status = thread_exit_status(tid);
    bool is_alone = !(status & 0x7f) && thread_exits_alone(tid);
    if (is_alone ? has_successor(trap, tid) : !status && is_exec(trap, tid)) {
        trap->saw_exec |= !is_alone;
        forget(trap, tid);
        thread_detach(tid, report);
        return;
    }
    trap->dying = tid;
    trap->last_seen = (struct thread){.tid = tid};
    thread_read_registers(&trap->last_seen, trap->process->target.machine);
    trap->is_culprit = status & 0x7f ? trap->signalled == tid && trap->signal == (status & 0x7f)
                                     : thread_exits_group(tid) || is_alone;
    trap->wait_status = status;
}

static void detach_child(int child)
{
    struct thread_report report = {THREAD_RUNNING, 0, 0};
    for (double deadline = clock_seconds() + EXEC_TIMEOUT;
         child && (report = thread_poll(child)).event == THREAD_RUNNING &&
         clock_seconds() < deadline;)
        sleep_seconds(2e-5);
    thread_detach(child, report);
}

/* Stops tracing a thread that has forked or got a SIGCHLD, once another thread has taken its
 * place. */
static void handle_parent(struct exit_trap *trap, int tid, struct thread_report report)
{
    struct attach_search self = {.trap = trap};
    if (report.event == THREAD_FORKED)
        detach_child(thread_new_child(tid));
    trap->parents[trap->parent_count++ % COUNT_OF(trap->parents)] = tid;
    bool was_leader = tid == leader_of(trap);
    forget(trap, tid);
    if (!was_leader)
        attach_threads(&self);
    if (exit_trap_is_armed(trap) || was_leader) {
        thread_detach(tid, report);
        attach_threads(&self);
    } else {
        trap->others[0] = tid;
        thread_resume(tid, report);
    }
}

static void handle(struct exit_trap *trap, int tid)
{
    struct thread_report report = thread_poll(tid);
    bool is_leader = tid == leader_of(trap);
    if (report.event == THREAD_RUNNING)
        return;
    if (report.event == THREAD_GONE) {
        forget(trap, tid);
        if (!is_leader)
            trap->last_thread_exit = clock_seconds();
        if (is_leader && report.wait_status >= 0) {
            trap->wait_status = report.wait_status;
            trap->reaped = true;
        }
        return;
    }
    trap->has_leader |= is_leader;
    if (report.event == THREAD_SIGNAL) {
        trap->signalled = tid;
        trap->signal = report.signal;
        last_threads_note_signal(&trap->last, tid, report.signal);
        trap->wants_leader &= !is_leader || !signal_is_usually_ignored(report.signal);
    }
    trap->saw_exec |= report.event == THREAD_TRAP;
    if (report.event == THREAD_EXITING) {
        handle_exit(trap, tid, report);
    } else if (report.event == THREAD_FORKED ||
               (!is_leader && report.event == THREAD_SIGNAL && report.signal == SIGCHLD)) {
        handle_parent(trap, tid, report);
    } else if (is_leader && report.event == THREAD_SIGNAL && trusts_others(trap) &&
               !trap->wants_leader && !signal_dumps_core(report.signal)) {
        /* The main thread is no longer needed. It has stopped anyway, so detaching costs
         * nothing. */
        trap->has_leader = false;
        thread_detach(tid, report);
    } else {
        thread_resume(tid, report);
    }
}

void exit_trap_poll(struct exit_trap *trap)
{
    /* The main thread's id is always tried, since an exec can hand it to a thread that we trace. */
    int tids[] = {trap->others[0], trap->others[1], trap->reaped ? 0 : leader_of(trap)};
    for (size_t i = 0; i < COUNT_OF(tids) && !trap->dying; i++)
        if (tids[i])
            handle(trap, tids[i]);
}

void exit_trap_release(struct exit_trap *trap)
{
    last_threads_note_exit(&trap->last, trap->dying, trap->process->target.machine);
    thread_detach(trap->dying, (struct thread_report){.event = THREAD_EXITING});
    forget(trap, trap->dying);
    /* The other traced threads are on their way to the same stop. */
    int tids[] = {trap->others[0], trap->others[1], trap->has_leader ? leader_of(trap) : 0};
    double deadline = clock_seconds() + 1;
    for (size_t i = 0; i < COUNT_OF(tids); i++) {
        struct thread_report report = {.event = THREAD_GONE};
        while (tids[i] && (report = thread_poll(tids[i])).event == THREAD_RUNNING &&
               clock_seconds() < deadline &&
               !state_is_dead(process_thread_state(trap->process, tids[i])))
            sleep_seconds(1e-4);
        if (report.event == THREAD_GONE && tids[i] == leader_of(trap))
            trap->reaped = report.wait_status >= 0;
        if (report.event == THREAD_RUNNING)
            continue;
        if (report.event == THREAD_EXITING)
            last_threads_note_exit(&trap->last, tids[i], trap->process->target.machine);
        if (report.event != THREAD_GONE)
            thread_detach(tids[i], report);
        forget(trap, tids[i]);
    }
    trap->dying = 0;
}
