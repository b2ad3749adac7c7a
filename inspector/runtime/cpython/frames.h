/* Python's frames: those of the threads, of generators and of tracebacks.
 *
 * A frame is a frame object up to 3.10. From 3.11 on it is the interpreter's record, which lies in
 * a thread's own memory, or inside a generator or a frame object. */
#pragma once

#include "runtime/cpython/values.h"

/* Each returns the object's frame, or 0 if it has none of its own any more. */
uint64_t frame_of_generator(const struct object_reader *self, uint64_t generator);
uint64_t frame_of_frame_object(const struct object_reader *self, uint64_t object);

/* Returns the name of the frame's function, or null. */
const char *frame_function(struct object_reader *self, uint64_t frame);

/* Returns where the frame's variables and its stack of values end. That is UINT64_MAX while the
 * frame runs, since its top is then in a register. */
uint64_t frame_end(const struct object_reader *self, uint64_t frame);

/* Returns what a coroutine is waiting for, or 0. */
uint64_t generator_awaits(struct object_reader *self, uint64_t generator);

/* Calls `visit` for each variable that has a value. Its label may be null. Returns the address at
 * which the stack of values starts. */
typedef void local_visitor(void *context, const char *label, uint64_t address, uint64_t value);
uint64_t frame_each_local(struct object_reader *self, uint64_t frame, local_visitor *visit,
                          void *context);

/* The same for the values that a frame is working on, which have no labels and may be stale. */
void frame_each_temporary(struct object_reader *self, uint64_t frame, uint64_t stack,
                          local_visitor *visit, void *context);

/* Returns the labels of a code object's free variables, by their index. */
const char *code_free_label(struct object_reader *self, uint64_t code, uint64_t index,
                            uint64_t count);

struct running_frame {
    uint64_t frame;
    uint32_t thread;   /* An index into the target's threads, or NONE. */
    uint64_t on_stack; /* As in struct interpreted_frame. */
    size_t number;     /* In the order in which they were found. */
};
typedef VEC(struct running_frame) running_frame_vec;

/* Returns a new vector of the frames of all threads, innermost first within each. */
running_frame_vec frames_running(struct object_reader *self);

/* Does the work of `list_frames` in struct object_rules. */
void frames_list(struct object_reader *self, struct interpreted_frames *frames);
