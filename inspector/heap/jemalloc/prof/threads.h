/* jemalloc's record of a thread has no kernel id, but the thread's own TLS points at that record.
 */
#pragma once

#include "heap/heap.h"

/* As each_thread of struct profiler. */
void prof_each_thread(const struct heap *heap,
                      void (*visit)(void *context, const struct thread *thread, uint64_t uid),
                      void *context);
