/* The `watch` service: snapshots of a process's heap over time, and a final profile as it dies.
 *
 * A watch is two processes. The tracer (tracer.h) only waits for deaths, so that it is never busy
 * or waiting for memory when one comes. The snapshotter (snapshotter.h) does the slow work of
 * finding heaps and taking snapshots. They communicate through shared memory (slot.h). */
#pragma once

#include "service/events.h"
#include "service/watch/settings.h"
#include "unwind/files/binary_cache.h"

struct watch_result {
    enum outcome outcome;
    bool ran_command; /* the command was our child, so its status should become ours */
    int wait_status;  /* the command's status from waitpid(), if `ran_command` */
};

/* Watches until the watched processes have ended or the user interrupts. Failures are reported
 * through `events`. `events->show` gets the final profile of the process that the user named, and
 * then the growth since its oldest snapshot.
 *
 * This forks, and blocks nearly all signals for good. With `steps_aside`, the calling process
 * becomes the command, and the call returns in a detached process. */
struct watch_result watch_run(const struct watch_settings *settings, struct binary_cache *binaries,
                              const struct events *events);
