/* The few ptrace calls that we use, each in a form that cannot harm the target if we are killed.
 * PTRACE_ATTACH would leave the target stopped, so PTRACE_SEIZE is used. waitpid() would lose a
 * pending signal, so stops are looked at with WNOWAIT. */
#pragma once

#include <stdbool.h>

#include "target/signal_info.h"
#include "target/thread.h"

/* Starts tracing a thread, with the PTRACE_O_ `options`, without stopping it. Returns 0 or an
 * errno. A seize blocks while the process is in an exec, which may be waiting for threads that we
 * hold; so it gives up with ETIMEDOUT after `timeout` seconds. */
int thread_seize(int tid, unsigned options, double timeout);

enum thread_event {
    THREAD_RUNNING,
    THREAD_GONE,       /* dead or no longer ours; a zombie has been reaped */
    THREAD_SIGNAL,     /* about to receive `signal` */
    THREAD_GROUP_STOP, /* stopped by job control */
    THREAD_TRAP,       /* stopped by us, or woken from a group stop */
    THREAD_EXITING,    /* at PTRACE_EVENT_EXIT, with its memory still there */
    THREAD_FORKED,     /* it has forked, and its child is traced too */
};

struct thread_report {
    enum thread_event event;
    int signal;
    int wait_status; /* for THREAD_GONE; -1 if there was none to collect */
};

/* Returns the state of a traced thread, without waiting. A stop is not consumed, so it is reported
 * again until the thread is resumed or detached. */
struct thread_report thread_poll(int tid);

/* Returns a child or a traced thread of the calling thread that has ended or stopped, or 0. The
 * event is not consumed. `is_stop` may be null. */
int thread_next_event(bool *is_stop);

/* For a thread at THREAD_SIGNAL: returns what the kernel says of the signal. */
struct signal_info thread_signal_info(int tid);

/* Seizes a thread so that it stops only for signals, and on its way out. */
int thread_seize_until_exit(int tid, double timeout);

/* Asks a traced thread to stop. thread_poll() tells when it has. */
void thread_interrupt(int tid);

/* Lets a stopped thread go on as it would have, still traced. `report` must describe its stop. This
 * does nothing if the thread has been killed meanwhile, so that its exit stop is not lost. */
void thread_resume(int tid, struct thread_report report);

/* Stops tracing a stopped thread, and delivers the signal that `report` says it was about to
 * receive. */
void thread_detach(int tid, struct thread_report report);

/* Reads the general registers of a stopped thread. On failure, `thread` stays as it is. */
void thread_read_registers(struct thread *thread, unsigned machine);

/* Reads a stopped thread's general registers, its vector registers and its exact thread pointer. */
void thread_read_all_registers(struct thread *thread, unsigned machine);

/* For a thread at THREAD_FORKED: returns the PID of the child, or 0. */
int thread_new_child(int tid);

/* For a thread at THREAD_EXITING: these return its wait status, whether it is leaving alone through
 * exit(2), and whether it has called exit_group(2). */
int thread_exit_status(int tid);
bool thread_exits_alone(int tid);
bool thread_exits_group(int tid);

/* Returns the signal that thread_seize() uses for its timeout. Callers must neither block nor
 * forward it. */
int thread_timer_signal(void);
