/* Waits for a process to die, in a way that keeps its memory readable for a moment.
 *
 * One traced thread is enough: it stops on its way out, whatever kills the process, and holds the
 * address space. A second guards against races. The main thread is avoided where there are others,
 * because tracing it makes signals that it ignores interrupt its system calls. */
#pragma once

#include "target/process.h"

struct exit_trap {
    const struct process *process;
    int others[2]; /* traced threads besides the main one; 0 for none */
    bool has_leader;
    /* Threads that have children are not traced again: their SIGCHLD would interrupt them. */
    int parents[8];
    unsigned parent_count;
    double last_thread_exit; /* where threads come and go, the main one is traced after all */
    bool saw_exec;
    int dying;               /* the thread that is held at the process's death, or 0 */
    struct thread last_seen; /* that thread, with its registers */
    bool is_culprit; /* it took the fatal signal, or called exit; otherwise it only dies with the
                        rest */
    int signalled, signal; /* the thread that was last about to take a signal, and which */
    int wait_status;       /* -1 until it is known */
    bool reaped;           /* the process was our child, and is gone */
};

/* Traces threads until there are enough. False if there is none, and no right to trace one. */
bool exit_trap_keep(struct exit_trap *trap, struct error *error);
bool exit_trap_is_armed(const struct exit_trap *trap);

/* Lets each stopped thread go on, unless the process is dying. Until then it opens no file, since
 * that can block when memory is short. */
void exit_trap_poll(struct exit_trap *trap);

/* Lets a dying process finish. */
void exit_trap_release(struct exit_trap *trap);
bool exit_trap_traces(const struct exit_trap *trap, int tid);
