/* Unwinds the threads' stacks, to say where each thread was. */
#pragma once

#include "heap/heap.h"
#include "profile/profile.h"
#include "unwind/frames/unwinder.h"

/* Opens an unwinder that reads the target's stacks from `memory`. Close it with unwinder_close. */
struct unwinder *backtraces_unwinder(const struct heap_scope *scope, const struct memory *memory);
/* Calls `visit` for each of the thread's frames, innermost first, until it returns false. It visits
 * nothing if it is not known where the thread was. */
struct unwound backtraces_walk(struct unwinder *unwinder, const struct target *target,
                               const struct thread *thread,
                               bool (*visit)(void *context, const struct stack_frame *frame),
                               void *context);

/* Adds the set of labels that names a thread to the profile, and returns the set's index. */
uint32_t backtraces_label(struct profile *profile, const struct thread *thread, bool has_crashed);

/* Initializes a profile with a symbolized sample for each of the threads, in their order. A stack
 * that cannot be followed to its end gets a marker frame and a warning. `crashed_tid` is 0 unless a
 * thread crashed. The `interpreted` frames, which may be null, go among the native ones. */
void backtraces_into_profile(struct profile *profile, const struct heap_scope *scope,
                             const struct memory *memory, const thread_vec *threads,
                             const struct interpreted_frames *interpreted, int crashed_tid);

/* Returns a new string of the thread's innermost functions, as "inner < outer". It returns null if
 * the thread's registers are unknown. */
char *backtraces_summary(const struct heap_scope *scope, const struct memory *memory,
                         const struct thread *thread);
