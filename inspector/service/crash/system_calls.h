/* The seccomp filter of the core handler's child, which parses a core that anyone could have made.
 * The child may read files, compute, start threads, and write to descriptors that it already has.
 */
#pragma once

#include <stdbool.h>

/* Installs the filter on the calling thread and on the threads that it starts later, and sets
 * no_new_privs. From then on, any other system call fails with ENOSYS.
 *
 * Returns false if the filter could not be installed, and the caller must then not go on. Returns
 * true on a kernel that was built without seccomp, where there is nothing to install. */
bool system_calls_restrict(void);
