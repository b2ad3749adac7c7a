/* Writes the numbered snapshots of a process, and deletes those that need not stay. */
#pragma once

#include "service/events.h"
#include "service/watch/settings.h"

/* The folder that all the processes of a watch write their snapshots into. */
struct output_dir {
    const struct watch_settings *settings;
    const struct events *events;
    int folder;      /* its descriptor */
    uint64_t bytes;  /* an upper bound on the size of all our files in it */
    bool is_failing; /* the last write failed, and the user has been told */
};

struct kept_snapshot {
    uint64_t sequence;
    int64_t total; /* its bytes in use, for finding the peak */
};

/* The stored snapshots of one process. Set `pid` and zero the rest to begin; the owner frees
 * `kept`. */
struct retention {
    int pid;
    uint64_t sequence;              /* the number of the newest snapshot */
    uint64_t stride;                /* the distance between the older snapshots that stay */
    VEC(struct kept_snapshot) kept; /* oldest first */
};

/* Writes `profile` as the next snapshot, and then applies --keep, --keep-older and --max-size.
 * Returns false if the file cannot be written. Only the first of a run of failures is reported. */
bool retention_add(struct retention *retention, struct output_dir *output_dir,
                   const struct profile *profile);
