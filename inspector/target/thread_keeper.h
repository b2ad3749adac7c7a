/* Traces every thread of a process that an exit trap leaves alone, so that a death yields the
 * registers of all.
 *
 * PTRACE_DETACH needs a stop, which would interrupt system calls. But the kernel detaches without
 * one when the tracer ends. So the tracer is a thread of its own, which ends to let go. */
#pragma once

#include "target/last_threads.h"
#include "target/process.h"

struct thread_keeper;

/* Starts a keeper, which never takes the main thread. The process must outlive it. Returns null if
 * no thread can be started. */
struct thread_keeper *thread_keeper_start(const struct process *process);

/* Has the keeper continue the threads that have stopped. Call it promptly after each SIGCHLD. */
void thread_keeper_wake(struct thread_keeper *keeper);

/* Lets all threads go, frees the keeper and sets `*keeper` to null, which it may be already. With
 * `last`, the process is dying: the keeper waits briefly for its threads, and adds them to `last`.
 */
void thread_keeper_stop(struct thread_keeper **keeper, struct last_threads *last);
