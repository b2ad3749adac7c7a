/* Works out how to decode e_bits of an extent's record (edata_t, or extent_t before 5.3). The
 * positions of its bit fields are macros, which not even DWARF records. So the expected decoding is
 * tested on the real records, and others are tried if it fails. A wrong decoding gives slabs that
 * their size class does not divide, free counts that contradict the bitmaps, and objects that do
 * not fill their pages. */
#pragma once

#include "heap/jemalloc/layout/layout.h"

/* Sets the layout's `bits` and `classes`, and its `padding` if an option or a large object shows
 * it. The layout must have a page map. Returns false, with `bits` all zero, if no decoding fits. */
bool infer_extents(const struct memory *memory, struct layout *layout);

/* If the layout's `padding` is still unknown, searches the whole page map for a large object that
 * shows it. */
void infer_padding(const struct memory *memory, struct layout *layout);

/* Sets the layout's `classes` to those of a build with this quantum and the layout's page size. */
void size_classes_compute(struct layout *layout, uint64_t quantum);
