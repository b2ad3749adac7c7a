/* Works out what the instruction that faulted was doing, and where its address came from. */
#pragma once

#include "death/dying_stack.h"

struct fault {
    enum death_kind kind; /* one that only describes the address */
    enum access access;
    /* The address, and the words that led to it. It is not known for a general protection fault in
     * code that could not be decoded. */
    struct slice pointer;
    bool is_trace_guessed; /* those words are a caller's, whose argument only resembles it */
};

/* The signal must be a SIGSEGV or a SIGBUS that the innermost frame caused. */
struct fault fault_examine(const struct dying_stack *stack, struct signal_info info);

/* Whether a word reads as the start of a text of at least four characters. */
bool word_is_text(uint64_t word);
bool byte_is_text(uint8_t byte);

/* Returns the fault with this signal that the innermost frame's instruction would cause if it ran
 * now. The result is all zeros if it would cause none. */
struct signal_info fault_replay(const struct dying_stack *stack, int number);
