/* Tells how near a watched process is to its memory limit, which is the machine's or a cgroup's. */
#pragma once

#include "target/process.h"

/* This starts as all zeros. */
struct pressure {
    double next_check;
    uint64_t resident, limit;
    bool is_swapped; /* to read all of the process would bring much back from swap */
    bool is_high;    /* it is time for a profile of the holders */
    bool is_near;    /* it is time to prepare for a kill */
};

/* Measures again if that is due, and returns whether it was. Page cache counts as free. */
bool pressure_update(struct pressure *pressure, const struct process *process);
