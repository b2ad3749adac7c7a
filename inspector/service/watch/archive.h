/* The snapshots of one process that stay in the folder. */
#pragma once

#include "service/events.h"
#include "service/watch/settings.h"

/* What all the archives of a watch have in common. */
struct shelf {
    const struct watch_settings *settings;
    const struct events *events;
    int folder;
    uint64_t bytes; /* at most, of all our files there */
    bool is_failing;
};

struct kept {
    uint64_t sequence;
    int64_t total;
};

struct archive {
    int pid;
    uint64_t sequence;
    uint64_t stride; /* between the older ones that stay */
    VEC(struct kept) kept;
};

/* False if it cannot be written, which is said once. */
bool archive_add(struct archive *archive, struct shelf *shelf, const struct profile *profile);
