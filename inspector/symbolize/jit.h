/* Frames in code that the program generated. */
#pragma once

#include <sys/types.h>

#include "profile/profile.h"
#include "unwind/files/locate.h"

#define FRAME_JIT "[JIT code]"

/* Whose perf map is wanted. */
struct jit_source {
    int own_pid; /* as the process knows itself */
    bool is_live;
    uid_t owner; /* this and the next only for a live one */
    int64_t started_nanos;
};

/* True until it is named, for one in executable memory that is no module's. */
bool location_is_generated(const struct profile *profile, const struct location *location);

/* Names those from the perf map, and otherwise as FRAME_JIT. Without a locator or a source, no
 * map is looked for. */
void jit_name_frames(struct profile *profile, const struct locator *locator,
                     const struct jit_source *source);
