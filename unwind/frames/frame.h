/* One call that has not returned. */
#pragma once

#include "base/memory.h"

enum { FRAME_REGISTERS = 34 };

struct stack_frame {
    uint64_t address; /* inside the instruction that is running, or that made the next call */
    uint64_t bottom;  /* its stack pointer */
    uint64_t top;     /* its caller's, which DWARF calls the CFA; 0 if it is not known */
    /* By DWARF's numbers. */
    uint64_t registers[FRAME_REGISTERS];
    uint64_t saved_at[FRAME_REGISTERS]; /* where a callee put each; 0 if it is still in its
                                           register, 1 if it was computed */
    uint64_t known;                     /* a bit for each */
};

static inline bool frame_knows(const struct stack_frame *frame, uint64_t number)
{
    return number < FRAME_REGISTERS && (frame->known >> number & 1);
}
