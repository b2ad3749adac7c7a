/* DWARF's expressions, as far as stack frames need them. They have no loops here. */
#pragma once

#include <elfutils/libdw.h>

#include "unwind/frames/frame.h"

struct evaluation {
    const struct memory *memory;
    const struct stack_frame *frame;
    uint64_t frame_base; /* or 0 */
};

enum location_kind { IN_MEMORY, IN_REGISTER, JUST_A_VALUE, NOWHERE };

struct value_location {
    enum location_kind kind;
    uint64_t number; /* the address, the register's number, or the value */
};

struct value_location expression_evaluate(const struct evaluation *context,
                                          const Dwarf_Op *operations, size_t count);
