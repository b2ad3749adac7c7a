/* Runs work on several processors. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stddef.h>

/* The most threads that parallel_for() uses. Callers size their arrays of per-worker state by
 * this. */
enum { MAX_WORKERS = 8 };

/* Starts a thread as pthread_create() does, and returns 0 or an errno. The thread gets a stack of 8
 * MiB, which our limits on recursion assume; musl's default is 128 KiB. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* Returns how many threads parallel_for() uses for `count` jobs, which is at least 1. */
size_t parallel_workers(size_t count);

/* Runs `job` for each index from 0 to `count` - 1, and returns when all are done. Jobs start in the
 * order of their indexes. `worker` is below parallel_workers(count), and jobs with the same
 * `worker` never overlap. If no thread can be started, the calling thread runs them all. */
void parallel_for(size_t count, void (*job)(void *context, size_t index, size_t worker),
                  void *context);

/* Returns how many processors this process may use, which is at least 1. Under a resource limit on
 * memory it is fewer, so that the threads' stacks take only a small part of that. */
size_t processor_count(void);

/* As parallel_for(), but on up to this many threads, which may be more than MAX_WORKERS. */
void parallel_for_on(size_t workers, size_t count,
                     void (*job)(void *context, size_t index, size_t worker), void *context);

/* Waits for a semaphore, for at most this long. Returns whether it got it. */
bool semaphore_wait_for(sem_t *semaphore, double seconds);
