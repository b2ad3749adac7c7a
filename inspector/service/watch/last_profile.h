/* The profile that `watch` takes as its target dies. */
#pragma once

#include "service/watch/series.h"
#include "target/exit_trap.h"
#include "target/oom.h"

struct watch {
    const struct watch_settings *settings;
    const struct events *events;
    struct session session;
    struct exit_trap trap;
    struct oom_watch oom;
    struct series *series;
    int pid, folder;
};

/* For a target that is held at its death, or is gone already: copies, lets it go, writes the
 * profile, and reports. */
enum outcome last_profile_take(struct watch *watch);
