#pragma once

#include "heap/heap.h"

/* Appends an address inside each object that the profiler has allocated for itself. No flag marks
 * them, so they are found from their owners. */
void prof_list_own_objects(const struct heap *heap, const struct memory *memory,
                           u64_vec *addresses);
