/* Reads musl's descriptor of a thread, as in 1.2.1 to 1.2.6. */
#pragma once

#include "target/thread_memory.h"

/* Fills in `found`, and returns true, if the thread is musl's. The stack of the first thread, which
 * the kernel made, is left empty. */
bool musl_thread_find(const struct target *target, const struct memory *memory,
                      const struct thread *thread, struct thread_memory *found);

/* Returns the address of the thread's DTV, or 0 unless the thread is musl's. The DTV is a count,
 * and then the address of each module's block. */
uint64_t musl_thread_vector(const struct target *target, const struct memory *memory,
                            const struct thread *thread);

/* Returns the address of the thread's errno, or 0 unless the thread is musl's. */
uint64_t musl_thread_errno(const struct target *target, const struct memory *memory,
                           const struct thread *thread);
