/* The snapshots that `watch` takes over time. They are the work of a second process, so that the
 * watcher itself is never busy, or waiting for memory, when the target dies. */
#pragma once

#include <stdatomic.h>

#include "capture/capture.h"
#include "cli/options.h"

/* Shared between the two processes. A sequence number of 0 means none. */
struct series {
    _Atomic uint64_t oldest, newest;
    _Atomic int64_t newest_time; /* nanoseconds, on the monotonic clock */
    _Atomic size_t pages;        /* that the last capture took */
    int pid;
};

/* Null if no process can be started. */
struct series *series_start(const struct options *options, struct binary_cache *binaries,
                            int target, int folder);
/* Ends the second process. The record stays readable. */
void series_stop(struct series *series);

/* A new string: the name of a snapshot in the folder. */
char *series_name(int target, uint64_t sequence);

/* What a capture of this session can hold: a profile, or else a census, or nothing. */
unsigned series_wants(const struct session *session);
void series_assemble(struct session *session, struct capture *capture, bool still_there,
                     struct profile *profile);
