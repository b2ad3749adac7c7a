/* Looks inside large blocks and mappings, whatever made them. A pool's objects are no objects to
 * malloc, but those of a C++ class still start with a vtable, and equal records still repeat. */
#pragma once

#include "runtime/runtimes.h"
#include "suspects/suspects_data.h"

/* Reads up to about `budget` bytes of the blocks, which must be in address order. It leaves
 * `records` to the caller, who knows what was touched. Blocks that are `mixed`, as a whole heap is,
 * get their commonest classes however few objects those have. */
struct interior interior_inspect(struct image image, const range_vec *blocks, uint64_t budget,
                                 bool is_mixed, struct intern *strings);

/* Returns the distance at which the pattern of pointers, numbers, zeros and text in these words
 * repeats, in bytes; or 0. `scope` may be null. */
uint64_t interior_find_stride(const struct heap_scope *scope, const uint64_t *words, size_t count);
