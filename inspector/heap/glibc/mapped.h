/* What is on no list: large chunks that have a mapping each, and the parts of the main arena that
 * were mapped when the break could not move. */
#pragma once

#include "heap/glibc/walk.h"

/* Both come after the heaps are in the walk's regions, and add their own. */
void mapped_walk_chunks(struct walk *walk);
/* Returns the bytes that were found. */
uint64_t mapped_walk_main_heaps(struct walk *walk, const struct arena *arena, uint64_t missing);
