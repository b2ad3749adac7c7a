/* Finds the memory that glibc keeps on no list: mmapped chunks, which have a mapping each, and the
 * parts of the main arena that were mapped when brk failed. Both functions probe the anonymous
 * memory that lies outside `walk->regions` and `walk->foreign`, and add what they find to
 * `walk->regions`. */
#pragma once

#include "heap/glibc/walk.h"

/* Visits each mmapped chunk. Reports a fault if the chunks do not agree with n_mmaps and
 * mmapped_mem of `mp_`. Call it after all arenas have been walked. */
void mapped_walk_chunks(struct walk *walk);

/* Walks the mapped parts of a non-contiguous main arena, until `missing` bytes are found. Returns
 * the bytes that were found. */
uint64_t mapped_walk_main_heaps(struct walk *walk, const struct arena *arena, uint64_t missing);
