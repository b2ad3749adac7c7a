/* Stops every thread of a process for as short a time as possible, runs a function, and lets the
 * threads go. */
#pragma once

#include "target/process.h"

/* The assumed time to stop one thread, read its registers and let it go. Stopping and detaching
 * 1,000 sleeping threads was measured at 20 ms, and at three times that on a loaded machine. */
#define SECONDS_FOR_A_THREAD 60e-6

struct pause {
    double limit; /* the longest that the process may be stopped, in seconds */
    /* Runs on another thread while the process is stopped. It should return by `deadline`, a time
     * from clock_seconds(). */
    void (*work)(void *context, double deadline);
    void *context;
    thread_vec *threads; /* null, or threads whose registers are read before the work */

    /* The results, which must start as zeros. */
    double seconds;  /* from the first thread stopped to the last let go */
    bool timed_out;  /* some thread did not stop, so the work did not run */
    int slow_thread; /* the thread that did not stop, if it is known */
};

/* Pauses the process once. Returns false, with `error` set, if the process cannot be traced or has
 * too many threads for the limit (ERROR_TIMEOUT). A result of true does not mean that the work ran:
 * check `timed_out`. Whatever happens, the process runs on afterwards as it did before. */
bool pause_process(const struct process *process, struct pause *pause, struct error *error);
