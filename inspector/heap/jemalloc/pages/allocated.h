#pragma once

#include "heap/heap.h"
#include "model/objects.h"
#include "target/page_cache.h"

/* What the program itself holds. Beyond a few thousand extents it is an estimate from a sample of
 * them. `own_bytes` is the least that jemalloc's own objects take. `scratch` is null for a core.
 * False if the page map is damaged. */
bool allocated_measure(const struct heap *heap, uint64_t own_bytes, struct page_cache *scratch,
                       struct live_total *total);
