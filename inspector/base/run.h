/* Identifies one run of one program. A PID alone does not: PIDs are reused, and a restarted
 * container usually gets the same PID again. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Each field is 0 where it is not known. A core has neither `boot` nor `start`. */
struct run_id {
    int pid;
    uint64_t boot;  /* the start of the kernel's boot_id */
    uint64_t start; /* clock ticks from the boot to the fork */
    uint64_t image; /* a hash of where exec put the stack and the program */
};

/* Returns whether both are known to be the same run. The start is compared only if both have
 * one. */
static inline bool run_is_same(struct run_id a, struct run_id b)
{
    bool both_have_start = a.start && b.start;
    return a.image && a.image == b.image && a.pid == b.pid &&
           (!both_have_start || (a.boot == b.boot && a.start == b.start));
}
