/* Stops every thread of a process for as short a time as possible. */
#pragma once

#include "target/process.h"

/* To stop a thread, read its registers and let it go. */
#define SECONDS_FOR_A_THREAD 60e-6

struct pause {
    double limit; /* seconds */
    /* Runs while the process is stopped, and should return by the deadline. */
    void (*work)(void *context, double deadline);
    void *context;
    thread_vec *threads; /* optional: these get their registers before the work */

    double seconds; /* from the first thread stopped to the last let go */
    bool timed_out; /* some thread did not stop, so the work did not run */
    int slow_thread;
};

/* False if the process cannot be traced, or has too many threads for the limit. On every path it
 * runs on as before. */
bool pause_process(const struct process *process, struct pause *pause, struct error *error);
