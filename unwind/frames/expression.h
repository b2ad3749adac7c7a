/* Evaluates the DWARF expressions that describe stack frames and local variables. Branches are not
 * supported, so every evaluation ends. */
#pragma once

#include <elfutils/libdw.h>

#include "unwind/frames/frame.h"

struct evaluation {
    const struct memory *memory;
    const struct stack_frame *frame;
    uint64_t frame_base; /* DW_AT_frame_base, or 0 if it is unknown */
};

enum location_kind { IN_MEMORY, IN_REGISTER, JUST_A_VALUE, NOWHERE };

struct value_location {
    enum location_kind kind;
    uint64_t number; /* the address, the register's number, or the value */
};

/* Returns the location that the operations describe. The result is NOWHERE if an operation is not
 * supported, or needs a register or memory that is unknown. */
struct value_location expression_evaluate(const struct evaluation *context,
                                          const Dwarf_Op *operations, size_t count);
