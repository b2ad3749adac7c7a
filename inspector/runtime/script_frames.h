/* The frames that the threads have in an interpreted language. */
#pragma once

#include "runtime/objects.h"

struct script_frames {
    struct interpreted_frames frames; /* It is empty for a process without an interpreter. */
    const struct object_rules *rules;
    struct object_reader *reader;
};

/* The image must outlast the result, and the frames' strings last until that is closed. An
 * interpreter that cannot be read is added to `notes`. */
struct script_frames script_frames_open(struct image image, note_vec *notes);
void script_frames_close(struct script_frames *self);
