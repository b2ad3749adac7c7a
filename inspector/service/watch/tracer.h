/* The first process of a watch, which traces the watched processes. watch.c has its main loop;
 * tracer_signals.c and tracer_tracees.c have the steps of that loop. */
#pragma once

#include <signal.h>

#include "service/watch/discovery.h"
#include "service/watch/launch.h"
#include "service/watch/watch.h"

struct tracer {
    struct watch watch;
    struct launch launch;
    bool is_parent; /* the command is our child: we reap it and forward signals to it */
    VEC(struct tracee *) tracees;
    struct tracee *named; /* the tracee that the user named, or null; stays open after its death */
    size_t turn;          /* which tracee is next for maintenance */
    struct discovery discovery;
    u32_vec writers;      /* PIDs of the children that are writing final profiles */
    enum outcome outcome; /* the worst so far */
    sigset_t signals;     /* blocked, and received with sigtimedwait() */
    double named_ended;   /* when the named tracee ended, or 0 */
    bool must_stop;       /* we forwarded a stop signal, and must stop when the command has */
    bool has_warned_left_out;
};

/* Blocks all signals but faults and our own timer's, and stores the previous mask in `before`. */
void tracer_block_signals(struct tracer *self, sigset_t *before);

/* Forwards a signal to the command, or acts on it. Returns false if it should end the watch. */
bool tracer_handle_signal(struct tracer *self, const siginfo_t *info);

/* Stops this process once a forwarded stop signal has stopped the command. The shell waits for us
 * and not for the command, so it would otherwise never see the job stop. */
void tracer_follow_job_control(struct tracer *self);

/* Starts tracing the new children or members of the cgroup. Warns once if a process must be left
 * out. */
void tracer_add_discovered(struct tracer *self);

/* Maintains a tracee that is due, and drops it if it cannot be traced or has nothing to read.
 * Returns the time at which to call again, or 0 for at once. */
double tracer_maintain_tracees(struct tracer *self);

/* Takes one step for a tracee that is dying or dead (deaths.h), and drops it after the last.
 * Returns false if there is nothing to do for now. */
bool tracer_handle_exit(struct tracer *self);

/* Reaps ended children that are not tracees: writers, the snapshotter and orphans. It never waits.
 */
void tracer_reap_others(struct tracer *self);

/* Closes the binaries that no tracee uses any longer. */
void tracer_release_binaries(struct tracer *self);
