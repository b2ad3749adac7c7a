/* glibc keeps the stacks of ended threads for reuse, and in the child of a fork those of the
 * parent's other threads. */
#pragma once

#include "target/thread_memory.h"

typedef VEC(struct thread_memory) thread_memory_vec;

/* A new vector. It is empty unless the stacks of all live threads are known, since one of those
 * would then be taken for that of an ended thread. */
thread_memory_vec ended_threads_list(const struct target *target, const struct memory *memory);

/* Replaces the target's `vanished`. */
void ended_threads_note_vanished(struct target *target);
