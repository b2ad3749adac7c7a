/* Recognizes a stack overflow, and the recursion behind it. */
#pragma once

#include "death/dying_stack.h"

/* Whether a fault at this address means that the thread has used up its stack. */
bool stack_has_overflowed(const struct dying_stack *stack, uint64_t address);

struct recursion recursion_describe(const struct dying_stack *stack, struct intern *strings);
