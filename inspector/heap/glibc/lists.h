/* Reads glibc's lists of freed chunks: the tcaches, the fastbins and the regular bins. A chunk in a
 * tcache or a fastbin still has PREV_INUSE set in the next header, so only its list shows that it
 * is free. */
#pragma once

#include "heap/glibc/walk.h"

/* Fills the walk's `caches` with each thread's tcache, `cached` with the chunks in the tcaches, and
 * `fast` with the chunks in the fastbins. The walk's arenas must have been read. A damaged list is
 * reported with walk_fault() and is followed no further. */
void lists_read(struct walk *walk);

/* Checks that the arena's regular bins link exactly the chunks in `walk->free`, and reports a
 * difference with walk_fault(). Call it right after walking the arena's chunks. */
void lists_check_bins(struct walk *walk, const struct arena *arena);

/* Returns whether, in some release, the chunk that holds a tcache_perthread_struct has this
 * size. */
bool lists_is_tcache_size(uint64_t size);
