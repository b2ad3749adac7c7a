#pragma once

#include <pthread.h>
#include <stddef.h>

enum { MAX_WORKERS = 8 };

/* pthread_create, with the stack that our limits on nesting need: musl's own is 128 KiB. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* How many threads parallel_for uses for `count` jobs. */
size_t parallel_workers(size_t count);

/* Runs jobs 0 to count - 1, in order of their start, and returns when all are done. Jobs with the
 * same `worker` never overlap. Where threads cannot be had, the caller's does all the work. */
void parallel_for(size_t count, void (*job)(void *context, size_t index, size_t worker),
                  void *context);
