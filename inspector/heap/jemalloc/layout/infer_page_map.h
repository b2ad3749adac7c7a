/* Recognizes jemalloc's rtree, the page map, from one pointer in its root, and infers the page size
 * and address width that it was built for. */
#pragma once

#include "heap/jemalloc/layout/layout.h"

/* Tests whether the word at `slot`, in a module's `data`, is an entry of an rtree's root. If so,
 * fills in `map` and returns how many nodes the root points at. Otherwise returns 0, and `map` is
 * undefined.
 *
 * Even a stray pointer to a leaf implies some root. So the implied root must lie in `data`, and
 * must hold almost nothing but pointers. */
size_t infer_page_map(const struct memory *memory, uint64_t slot, struct range data,
                      struct page_map *map);
