/* Where each thread was. */
#pragma once

#include "heap/heap.h"
#include "profile/profile.h"
#include "unwind/frames/unwinder.h"

struct unwinder *backtraces_unwinder(const struct heap_scope *scope, const struct memory *memory);
/* Visits nothing if it is not known where the thread was. */
struct unwound backtraces_walk(struct unwinder *unwinder, const struct target *target,
                               const struct thread *thread,
                               bool (*visit)(void *context, const struct stack_frame *frame),
                               void *context);

/* The set of labels that names a thread. */
uint32_t backtraces_label(struct profile *profile, const struct thread *thread, bool has_crashed);

/* Starts a profile with a sample for each of the threads, in their order. */
void backtraces_into_profile(struct profile *profile, const struct heap_scope *scope,
                             const struct memory *memory, const thread_vec *threads);

/* A new string of the thread's innermost functions, "inner < outer"; null if it has none. */
char *backtraces_summary(const struct heap_scope *scope, const struct memory *memory,
                         const struct thread *thread);
