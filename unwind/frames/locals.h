/* The local variables of a stack frame, from DWARF. */
#pragma once

#include "unwind/dwarf/debug_info.h"
#include "unwind/frames/frame.h"

/* A variable, or one piece of it. */
struct local {
    const char *name;
    unsigned depth; /* 0 in the function itself, 1 in a call inlined into that, and so on */
    bool is_in_register;
    unsigned number;    /* of that register */
    struct range range; /* of one in memory */
    uint64_t value;     /* of any other */
    struct debug_entry variable;
    uint64_t offset, size; /* of a piece in it; both 0 for all of it */
};
typedef VEC(struct local) local_vec;

/* Remembers which variables are in scope at each address. */
struct locals;

struct locals *locals_open(void);
void locals_close(struct locals **locals);

/* Replaces `found`, outermost first. `info` must be for frames, and `address` is the frame's at
 * link time. */
void locals_find(struct locals *locals, struct debug_info *info, uint64_t address,
                 const struct memory *memory, const struct stack_frame *frame, local_vec *found);
