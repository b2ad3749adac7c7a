#pragma once

#include <stdbool.h>
#include <stdint.h>

/* How much more memory this process can take before the kernel refuses, or kills it: the least that
 * the machine, its cgroups and its own limits leave. */
uint64_t available_memory(void);

struct room {
    uint64_t limit, left;
};

/* Under whichever leaves least of the machine and a process's cgroups. AT_FDCWD is this process. */
struct room available_memory_of_process(int folder_in_proc);

/* Whether a limit of this process's own makes its allocations fail before the kernel kills it. */
bool available_memory_is_limited(void);
