#pragma once

#include <stdint.h>

struct watch_settings {
    const char *folder;
    int pid;        /* or 0, with a command */
    char **command; /* ends with null */
    const char *preload;
    double interval; /* seconds between snapshots; 0 for none */
    uint64_t keep;
    uint64_t step; /* a climb of resident memory that calls for a snapshot; 0 to choose one */
    uint64_t assumed_period;
};
