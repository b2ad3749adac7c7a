/* Says what jemalloc has at one address. */
#pragma once

#include "heap/heap.h"
#include "profile/objects.h"

/* Returns whether `address` is in a live object, a cached object, free memory or metadata, or
 * outside the heap, with the range around it. `is_doubtful` is set if something unreadable could
 * change the answer. This reads every extent, so it is slow on a large heap. */
struct place address_find(const struct heap *heap, const struct memory *memory, uint64_t address);
