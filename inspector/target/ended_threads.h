/* Finds the stacks that glibc still has for threads that no longer run. It caches the stacks of
 * ended threads for reuse, and the child of a fork inherits the stacks of the parent's other
 * threads. */
#pragma once

#include "target/thread_memory.h"

typedef VEC(struct thread_memory) thread_memory_vec;

/* Returns those stacks in a vector that the caller frees. The vector is empty unless the stack of
 * every live thread is known, since a live stack could otherwise be taken for an ended one. */
thread_memory_vec ended_threads_list(const struct target *target, const struct memory *memory);

/* Replaces `target->vanished` by the thread pointers of those stacks if the target is the child of
 * a fork, and otherwise empties it. */
void ended_threads_note_vanished(struct target *target);
