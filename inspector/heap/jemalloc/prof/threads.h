/* Matches jemalloc's threads to the kernel's. A tdata has no kernel thread ID, but the thread's TLS
 * points at its tdata. */
#pragma once

#include "heap/heap.h"

/* Implements `each_thread` of struct profiler: calls `visit` with the thr_uid of each named thread
 * of the target whose tdata is found. */
void prof_each_thread(const struct heap *heap,
                      void (*visit)(void *context, const struct thread *thread, uint64_t uid),
                      void *context);
