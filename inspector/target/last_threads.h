/* What is known of a process's threads at its death. */
#pragma once

#include "target/signal_info.h"
#include "target/thread.h"

/* The last signal that could dump core, of those that a traced thread was about to take. */
struct taken_signal {
    int tid;
    double time; /* from clock_seconds() */
    struct signal_info info;
};

/* This starts as all zeros. */
struct last_threads {
    thread_vec list; /* those that stopped on their way out, with their registers */
    struct taken_signal signal;
};

/* For a thread that is stopped at a signal: records the signal if it can dump core. */
void last_threads_note_signal(struct last_threads *threads, int tid, int signal);

/* For a thread that is stopped at its exit: records its registers, unless they are known. */
void last_threads_note_exit(struct last_threads *threads, int tid, unsigned machine);

/* Adds what `from` knows to `to`. */
void last_threads_merge(struct last_threads *to, const struct last_threads *from);

struct target;

/* Gives the target's threads their registers, and the target the signal that ended it. The thread
 * that took the signal is put first, as in a core, if it is known. */
void last_threads_apply(const struct last_threads *threads, int signal, struct target *target);
