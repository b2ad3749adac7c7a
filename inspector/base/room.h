#pragma once

#include <stdint.h>

/* How much more memory this process can take before the kernel refuses, or kills it: the least that
 * the machine, its cgroups and its own limits leave. */
uint64_t room_for_memory(void);
