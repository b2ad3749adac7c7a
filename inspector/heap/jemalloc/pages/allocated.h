/* Measures how many bytes the program has allocated, to show how much of the heap a profile
 * covers. */
#pragma once

#include "heap/heap.h"

/* Implements `measure` of struct profiler. Objects in tcaches do not count. Up to 4,096 extents the
 * result is exact; beyond that it is estimated from a sample, with a standard error. `is_known` is
 * false if the heap has no census, or over 1% of the records that were tried are unreadable.
 *
 * Extents are read from the target itself. Arenas and tcaches are read through `cached`, which
 * should be a caching view of the same memory. */
struct heap_size allocated_measure(const struct heap *heap, const struct memory *cached);
