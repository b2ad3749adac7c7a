#pragma once

#include <stdbool.h>
#include <stdint.h>

struct watch_settings {
    const char *folder;
    /* One of these three. */
    int pid;
    char **command; /* ends with null */
    const char *cgroup;

    bool follows_children, steps_aside, writes_holders;
    const char *preload;
    double interval; /* seconds between snapshots; 0 for none */
    uint64_t keep, keep_older;
    uint64_t step; /* a climb of resident memory that calls for a snapshot; 0 to choose one */
    uint64_t max_bytes;
    uint64_t assumed_period;
};

static inline bool settings_follow_many(const struct watch_settings *settings)
{
    return settings->follows_children || settings->cgroup;
}
