/* Recognizes a page map, and learns its shape, from one pointer in its root. */
#pragma once

#include "heap/jemalloc/layout/layout.h"

/* `slot` lies in a module's `data`. Any pointer to a leaf implies a root, even a stray one, so that
 * root must lie in `data` too, and hold nothing but pointers. Returns how many it holds, or 0. */
size_t infer_page_map(const struct memory *memory, uint64_t slot, struct range data,
                      struct page_map *map);
