/* Names the frames in code that the program generated at run time. */
#pragma once

#include <sys/types.h>

#include "profile/profile.h"
#include "unwind/files/locate.h"

#define FRAME_JIT "[JIT code]"

/* The process whose perf map, /tmp/perf-PID.map, is wanted. */
struct jit_source {
    int own_pid; /* its PID in its own namespace */
    bool is_live;
    /* For a live process: the map must belong to this user or to root, and must not be older than
     * the process. */
    uid_t owner;
    int64_t started_nanos;
};

/* Returns whether the location is still unnamed, and lies in executable memory that belongs to no
 * module. */
bool location_is_generated(const struct profile *profile, const struct location *location);

/* Names each such location from the perf map, or else as FRAME_JIT, and adds a note. If `locator`
 * or `source` is null, no map is looked for. */
void jit_name_frames(struct profile *profile, const struct locator *locator,
                     const struct jit_source *source);
