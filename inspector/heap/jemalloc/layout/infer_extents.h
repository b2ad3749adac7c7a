/* Checks the expected way to read an extent's record against the records themselves, and finds
 * another if they contradict it. A wrong reading gives slabs that their class does not divide,
 * counts that their bitmaps deny, and objects that do not fill their pages. */
#pragma once

#include "heap/jemalloc/layout/layout.h"

/* For a layout that has a page map. Sets its bits and its size classes, and its padding if anything
 * shows it. False, with the bits left as zeros, if no reading fits. */
bool infer_extents(const struct memory *memory, struct layout *layout);

/* Sets a padding that is still unknown, if there is a large object by now. */
void infer_padding(const struct memory *memory, struct layout *layout);

/* The classes of a build with this quantum, for the layout's page size. */
void size_classes_compute(struct layout *layout, uint64_t quantum);
