/* Walks the profiler's tables, and counts as prof.dump does.
 *
 * jemalloc lists each tctx twice: in its thread's bt2tctx, and in a tree under its gctx, which
 * bt2gctx lists. A ckh that is being resized hides its entries. So the walk takes the union of both
 * routes, and calls the result complete only if one route can be proved whole.
 *
 * Each function overwrites `tables`, which the caller frees with tables_free(). None can fail:
 * losses are recorded in `tables->samples`. */
#pragma once

#include "heap/jemalloc/prof/records.h"
#include "target/page_cache.h"

/* Reads all records by both routes. `hints` may be null, or may list further addresses that could
 * be a tctx; those that are live tctxs are counted too. */
void prof_walk(struct reader reader, const u64_vec *hints, struct prof_tables *tables);

/* Reads the stacks of a running process ahead of a pause, so that the pause need not copy them.
 * This is safe because a gctx never changes while a tctx names it: if the pause finds the same
 * tctx, the stack is still right. `reader` must read through `scratch`, which is emptied as the
 * walk goes. */
void prof_learn(struct reader reader, struct page_cache *scratch, struct prof_tables *tables);

/* Reads all records by the threads' route alone, from the copy that was made in a pause. The stacks
 * are moved out of `learned`, which prof_learn() filled, and only new stacks are read. */
void prof_walk_news(struct reader reader, struct prof_tables *learned, struct prof_tables *tables);
