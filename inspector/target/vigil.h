/* Waits for a process to die, in a way that keeps its memory readable for a moment.
 *
 * One traced thread is enough: it stops on its way out, whatever kills the process, and holds the
 * address space. A second guards against races. The main thread is avoided where there are others,
 * because tracing it makes signals that it ignores interrupt its system calls. */
#pragma once

#include "target/process.h"

struct vigil {
    const struct process *process;
    int others[2]; /* traced threads besides the main one; 0 for none */
    bool has_leader;
    double last_thread_exit; /* where threads come and go, the main one is traced after all */
    bool saw_exec;
    int dying;       /* the thread that is held at the process's death, or 0 */
    int wait_status; /* -1 until it is known */
    bool reaped;     /* the process was our child, and is gone */
};

/* Traces threads until there are enough. False if there is none, and no right to trace one. */
bool vigil_keep(struct vigil *vigil, struct error *error);
bool vigil_is_armed(const struct vigil *vigil);

/* Lets each stopped thread go on, unless the process is dying. Until then it opens no file, since
 * that can block when memory is short. */
void vigil_poll(struct vigil *vigil);

/* Lets a dying process finish. */
void vigil_release(struct vigil *vigil);
bool vigil_traces(const struct vigil *vigil, int tid);
