/* Finds the local variables of a stack frame, from DWARF. */
#pragma once

#include "unwind/dwarf/debug_info.h"
#include "unwind/frames/frame.h"

/* A variable, or one piece of a variable that the optimizer has split. */
struct local {
    const char *name;
    unsigned depth; /* 0 in the function itself, 1 in a call inlined into that, and so on */
    bool is_in_register;
    unsigned number;    /* the DWARF number of that register */
    struct range range; /* its bytes if it is in memory; otherwise empty */
    uint64_t value;     /* its value if it is not in memory */
    struct debug_entry variable;
    uint64_t offset, size; /* of the piece within the variable; both 0 for a whole variable */
};
typedef VEC(struct local) local_vec;

/* A cache of the variables that are in scope at each address. It points into the DWARF, which must
 * stay open while the cache is used. */
struct locals;

struct locals *locals_open(void);

/* Frees `*locals`, which must not be null. */
void locals_close(struct locals **locals);

/* Replaces `found` by the frame's variables whose location is known, in the order of their
 * declarations. `info` must come from binary_dwarf_for_frames(), and `address` is the frame's
 * link-time address. */
void locals_find(struct locals *locals, struct debug_info *info, uint64_t address,
                 const struct memory *memory, const struct stack_frame *frame, local_vec *found);
