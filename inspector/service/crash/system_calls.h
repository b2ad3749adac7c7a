/* A seccomp filter for a process that only reads, computes, and writes to descriptors that it has.
 */
#pragma once

#include <stdbool.h>

/* Needs no_new_privs. Any other call fails with ENOSYS. True also where the kernel has no seccomp.
 */
bool system_calls_restrict(void);
