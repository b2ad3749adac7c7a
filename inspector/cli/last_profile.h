/* The profile that `watch` takes as its target dies. */
#pragma once

#include "cli/series.h"
#include "target/exit_trap.h"
#include "target/oom.h"

struct watch {
    const struct options *options;
    struct session session;
    struct exit_trap trap;
    struct oom_watch oom;
    struct series *series;
    int pid, folder;
};

/* For a target that is held at its death, or is gone already: copies, lets it go, writes the
 * profile, and reports. */
enum status last_profile_take(struct watch *watch);
