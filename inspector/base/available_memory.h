/* How much memory is left, for this process or for another. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Returns how many more bytes this process can take before the kernel refuses or kills it. That is
 * the least that the machine, its cgroups and its own resource limits leave. */
uint64_t available_memory(void);

/* Returns how many more bytes RLIMIT_AS lets this process map. Mapped files count against that. */
uint64_t available_address_space(void);

/* A memory limit, and the bytes that are left under it. */
struct room {
    uint64_t limit, left;
};

/* Returns whichever limit leaves a process the least: that of the machine, or that of one of its
 * cgroups. `folder_in_proc` is a descriptor of /proc/PID, or AT_FDCWD for this process. */
struct room available_memory_of_process(int folder_in_proc);

/* Returns whether this process has RLIMIT_AS or RLIMIT_DATA set, so that an allocation can fail
 * before the kernel would kill it. */
bool available_memory_is_limited(void);

/* Sets RLIMIT_DATA so that this process can take no more than this share of the memory that is
 * left. An allocation then fails where the kernel might otherwise kill some other process. */
void available_memory_restrict(double share);

bool machine_has_swap(void);
