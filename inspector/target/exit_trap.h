/* Waits for a process to die, in a way that keeps its memory readable for a moment.
 *
 * One traced thread is enough. Whatever kills the process, that thread stops on its way out
 * (PTRACE_EVENT_EXIT) and keeps the address space alive. A second traced thread guards against
 * races. The main thread is avoided where there are others, because a signal that the process
 * ignores would interrupt the system calls of a traced main thread. */
#pragma once

#include "target/last_threads.h"
#include "target/process.h"

/* To begin, set `process`, set `wait_status` to -1, and zero the rest. */
struct exit_trap {
    const struct process *process;
    int others[2];     /* traced threads besides the main one; 0 for none */
    bool has_leader;   /* the main thread is traced */
    bool wants_leader; /* for its registers; cleared once tracing has interrupted it */
    /* The latest threads that were seen to have children. They are not traced again, because each
     * SIGCHLD would interrupt them. */
    int parents[8];
    unsigned parent_count;
    double last_thread_exit;  /* when a traced thread last ended by itself, or 0 */
    bool saw_exec;            /* the process may have called exec; the caller clears this */
    int dying;                /* the thread that is held at the process's death, or 0 */
    struct thread last_seen;  /* that thread, with its registers */
    bool is_culprit;          /* that thread took the fatal signal or called exit */
    int signalled, signal;    /* the thread that was last about to take a signal, and which */
    struct last_threads last; /* the owner frees its list */
    int wait_status;          /* -1 until it is known */
    bool reaped;              /* the process was our child, and is gone */
};

/* Attaches to threads until enough are traced. Call it again now and then, since threads come and
 * go. Returns false, with `error` set, if no thread is traced and the kernel refused one. */
bool exit_trap_keep(struct exit_trap *trap, struct error *error);

/* Returns whether any thread is traced. */
bool exit_trap_is_armed(const struct exit_trap *trap);

/* Continues each traced thread that has stopped, unless the process is dying; in that case it sets
 * `dying`, `last_seen` and `wait_status`. Call it promptly after each SIGCHLD, because a stopped
 * thread waits until then. It sees a kill without opening a file, which could block when memory is
 * short. */
void exit_trap_poll(struct exit_trap *trap);

/* Detaches from a dying process after noting its traced threads in `last`, so that it can finish
 * its exit, and clears `dying`. The process's memory is gone afterwards. */
void exit_trap_release(struct exit_trap *trap);

/* Returns whether the thread `tid`, which must not be 0, is traced. */
bool exit_trap_traces(const struct exit_trap *trap, int tid);
