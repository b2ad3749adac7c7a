/* A stack frame: one call that has not returned yet. */
#pragma once

#include "base/memory.h"

enum { FRAME_REGISTERS = 34 };

struct stack_frame {
    uint64_t address; /* inside the instruction that is running, or that made the next call */
    uint64_t bottom;  /* its stack pointer */
    uint64_t top;     /* its caller's, which DWARF calls the CFA; 0 if it is not known */
    /* If a signal interrupted this frame, where the kernel's record of that signal starts on the
     * stack. Otherwise 0. */
    uint64_t signal_record;
    /* The registers, indexed by their DWARF numbers. */
    uint64_t registers[FRAME_REGISTERS];
    /* Where a callee saved each register: an address, 0 if the value is still in its register, or 1
     * if it was computed. */
    uint64_t saved_at[FRAME_REGISTERS];
    uint64_t known; /* a bit for each register whose value is known */
};

static inline bool frame_knows(const struct stack_frame *frame, uint64_t number)
{
    return number < FRAME_REGISTERS && (frame->known >> number & 1);
}

/* A call in a language that an interpreter runs. */
struct interpreted_frame {
    const char *function, *file;
    uint32_t line;
    uint32_t thread; /* An index into the target's threads. */
    /* An address in the native frame that runs it. If this is 0, it is run by a native frame of its
     * own, whose code lies in the evaluator. */
    uint64_t on_stack;
};

struct interpreted_frames {
    VEC(struct interpreted_frame) list; /* Those of one thread come innermost first. */
    struct range evaluator;
};
