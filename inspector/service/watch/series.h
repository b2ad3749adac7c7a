/* The snapshots that `watch` takes over time. They are the work of a second process, so that the
 * watcher itself is never busy, or waiting for memory, when the target dies. */
#pragma once

#include <stdatomic.h>

#include "service/events.h"
#include "service/watch/settings.h"
#include "service/watch/thread_board.h"

/* Shared between the two processes. A sequence number of 0 means none. */
struct series {
    _Atomic uint64_t oldest, newest;
    _Atomic int64_t newest_time; /* nanoseconds, on the monotonic clock */
    _Atomic size_t pages;        /* that the last capture took */
    int pid;
    struct thread_board threads;
};

/* Null if no process can be started. */
struct series *series_start(const struct watch_settings *settings, struct binary_cache *binaries,
                            const struct events *events, int target, int folder);
/* Ends the second process. The record stays readable. */
void series_stop(struct series *series);

/* A new string: the name of a snapshot in the folder. */
char *series_name(int target, uint64_t sequence);
