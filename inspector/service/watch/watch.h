/* Snapshots of a process over time, and a last profile as it dies. */
#pragma once

#include "service/events.h"
#include "service/watch/settings.h"
#include "unwind/files/binary_cache.h"

struct watch_result {
    enum outcome outcome;
    bool ran_command;
    int wait_status; /* the command's */
};

/* It shows the final profile, and then what grew since the oldest snapshot. */
struct watch_result watch_run(const struct watch_settings *settings, struct binary_cache *binaries,
                              const struct events *events);
