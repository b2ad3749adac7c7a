/* Follows a value back through the instructions that computed it, to the words that it was loaded
 * from. This is a backward slice within one run of straight code. It assumes that memory has not
 * changed since, and drops a result that disagrees with a register that is still known. */
#pragma once

#include "unwind/elf/instructions.h"
#include "unwind/frames/frame.h"

enum { MAX_LOADS = 4 };

/* A word that was loaded, and the pointer that its address is an offset from. */
struct load {
    uint64_t address, base;
};

struct slice {
    bool is_known;
    uint64_t value;
    uint64_t base; /* the pointer that `value` is an offset from, as it was loaded or passed */
    /* The last load comes first. For `a->b->c`, they are those of `c`, of `b` and of `a`. */
    struct load loads[MAX_LOADS];
    size_t load_count;
};

/* Code, and the state just before the last of its instructions. */
struct slice_source {
    unsigned machine;
    const instruction_vec *code;
    const struct stack_frame *frame;
    const struct memory *memory;
};

/* Returns the value that an operand has for the last instruction. */
struct slice slice_operand(const struct slice_source *source, struct operand operand);

/* Returns the address that the last instruction calls or jumps to. */
struct slice slice_target(const struct slice_source *source);

/* Returns an argument of the call that the last instruction makes, counting from 0 up to 2. */
struct slice slice_argument(const struct slice_source *source, size_t index);
