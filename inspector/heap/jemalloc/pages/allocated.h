#pragma once

#include "heap/heap.h"

/* As measure of struct profiler. Beyond a few thousand extents it is an estimate from a sample of
 * them. */
struct heap_size allocated_measure(const struct heap *heap, const struct memory *cached);
