/* What the user asked of `watch`. The strings belong to the caller and must outlive the watch. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct watch_settings {
    const char *folder;
    /* What to watch. Exactly one of `pid`, `command`, `cgroup` and `name` is set. */
    int pid;
    char **command; /* ends with null */
    const char *cgroup, *name;

    bool follows_children; /* unless --no-children */
    bool expects_children; /* --children was given, so the process itself may have no heap */
    bool steps_aside;    /* --exec: the command keeps our PID, and a detached process watches it */
    bool writes_holders; /* unless --no-holders: also the report at a death */
    bool keeps_core;
    const char *preload;     /* a library to put first in the command's LD_PRELOAD, or null */
    double interval;         /* seconds between snapshots; 0 for none */
    uint64_t keep;           /* how many of the newest snapshots stay */
    uint64_t keep_older;     /* how many older snapshots stay, evenly spread */
    uint64_t step;           /* growth of resident bytes that triggers a snapshot; 0 to choose it */
    uint64_t max_bytes;      /* limit on the total size of our files in the folder */
    uint64_t assumed_period; /* for session_init */
};

/* Returns whether the watch waits for processes, and so ends only when the user ends it. */
static inline bool settings_are_open_ended(const struct watch_settings *settings)
{
    return settings->cgroup || settings->name;
}

/* Returns whether the watch may cover more than one process. */
static inline bool settings_follow_many(const struct watch_settings *settings)
{
    return settings->follows_children || settings_are_open_ended(settings);
}

/* Returns whether a process that is killed or crashes is copied whole. */
static inline bool settings_want_copy(const struct watch_settings *settings)
{
    return settings->writes_holders || settings->keeps_core;
}
