/* The few ptrace calls that are used, each in the form that cannot harm the target:
 * PTRACE_ATTACH leaves it stopped if we die, and waitpid loses a signal if we do. */
#pragma once

#include <stdbool.h>

#include "target/thread.h"

/* Returns 0, or an errno. While the process is in exec, a seize waits, perhaps for threads that we
 * ourselves hold; after `patience` seconds it gives ETIMEDOUT. */
int thread_seize(int tid, unsigned options, double patience);

enum thread_event {
    THREAD_RUNNING,
    THREAD_GONE,       /* dead or no longer ours; a zombie has been reaped */
    THREAD_SIGNAL,     /* about to receive `signal` */
    THREAD_GROUP_STOP, /* stopped by job control */
    THREAD_TRAP,       /* stopped by us, or woken from a group stop */
    THREAD_EXITING,
    THREAD_FORKED, /* and its child is traced too */
};

struct thread_report {
    enum thread_event event;
    int signal;
    int wait_status; /* for THREAD_GONE; -1 if there was none to collect */
};

/* Looks without waiting, and leaves a stop unconsumed. */
struct thread_report thread_poll(int tid);

void thread_interrupt(int tid);
/* Lets a stopped thread go on as it would have, still traced. Does nothing if it has meanwhile been
 * killed, so that its exit stop is not lost. */
void thread_resume(int tid, struct thread_report report);
void thread_detach(int tid, struct thread_report report);

/* For a thread that is stopped. */
void thread_read_registers(struct thread *thread, unsigned machine);
/* Those, its vector registers, and its exact thread pointer. */
void thread_read_all_registers(struct thread *thread, unsigned machine);

/* For THREAD_FORKED. */
int thread_new_child(int tid);

/* For THREAD_EXITING: its wait status, and whether it is leaving by itself through exit(2), or with
 * all the others through exit_group(2). */
int thread_exit_status(int tid);
bool thread_exits_alone(int tid);
bool thread_exits_group(int tid);

/* The signal that ends a seize's wait. It is not to be blocked or passed on. */
int thread_timer_signal(void);
