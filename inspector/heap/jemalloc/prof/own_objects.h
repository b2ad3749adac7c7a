/* Finds the heap objects that jemalloc's profiler has allocated for itself, so that they are not
 * taken for the program's. */
#pragma once

#include "heap/heap.h"

/* Appends an address inside each such object to `addresses`. No flag marks these objects, so they
 * are found by following the profiler's tables. Parts that are damaged are skipped. */
void prof_list_own_objects(const struct heap *heap, const struct memory *memory,
                           u64_vec *addresses);
