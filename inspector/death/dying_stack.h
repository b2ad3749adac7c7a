/* The stack of the thread that died, with the names of its frames. */
#pragma once

#include "death/death.h"
#include "runtime/last_words.h"
#include "unwind/frames/slice.h"

/* A crash handler, an abort and a throw together take a few dozen frames. */
enum { MAX_NAMED_FRAMES = 128 };

struct dying_stack {
    struct image image;
    const heap_vec *heaps;
    struct thread thread;
    VEC(struct named_frame) frames; /* the innermost */
    u64_vec addresses;              /* of all frames */
    uint64_t outermost_top;
    bool is_whole;
};

/* Unwinds the thread, for no more than `max_frames` frames. The image and the heaps must outlast
 * the stack. */
void dying_stack_open(struct dying_stack *stack, struct image image, const heap_vec *heaps,
                      const struct thread *thread, size_t max_frames);
void dying_stack_close(struct dying_stack *stack);

/* Removes the innermost frames, as those of a signal's handler. */
void dying_stack_drop(struct dying_stack *stack, size_t count);

/* Names any frame's address. The result's `state` has only that address. */
struct named_frame dying_stack_name(const struct dying_stack *stack, uint64_t address);

/* Returns the index of the innermost frame of the program's own, or the number of frames. */
size_t dying_stack_first_own(const struct dying_stack *stack);

/* Returns the place of a frame in the program's own code, or else in its function. */
struct code_place frame_place(const struct named_frame *frame, struct intern *strings);

/* Returns the code that leads up to a frame's instruction, which is the last. The caller frees it.
 * It is empty if the binary is missing. */
instruction_vec dying_stack_code(const struct dying_stack *stack, size_t index);

/* Returns an argument of the call that a frame is making. */
struct slice dying_stack_argument(const struct dying_stack *stack, size_t index, size_t argument);
