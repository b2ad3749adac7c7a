/* The allocation that failed: its size, and whether that was the fault. */
#pragma once

#include "death/dying_stack.h"

/* Returns the size that was asked for, or 0 if the frames do not show it. */
uint64_t request_size(const struct dying_stack *stack);

/* Chooses among DEATH_HEAP_FULL, DEATH_ABSURD_REQUEST and DEATH_ALLOCATION_FAILED. `requested` is 0
 * if it is not known. */
enum death_kind request_verdict(uint64_t requested, uint64_t in_use);

/* Returns the bytes of anonymous memory that the process could write to. */
uint64_t request_bytes_mapped(const struct target *target);
