/* Walks the profiler's tables, and counts as prof.dump does.
 *
 * jemalloc lists each tctx twice: in its thread's hash table, and in a tree under its stack, which
 * the global table lists. A table that is being resized hides its entries, so the walk takes the
 * union of both routes, and calls the result complete only if one of them can be proved whole. */
#pragma once

#include "heap/jemalloc/prof/records.h"
#include "target/page_cache.h"

/* `hints` may hold addresses that could be a tctx, or be null. Those that are live are counted. */
void prof_walk(struct reader reader, const u64_vec *hints, struct prof_tables *tables);

/* A stack never changes while a record names it. So one that is read after a record, from a running
 * process, is still that record's if a later pause finds the same record. `reader` reads through
 * `scratch`, which is emptied as it goes. */
void prof_learn(struct reader reader, struct page_cache *scratch, struct prof_tables *tables);
/* Goes by the threads' tables alone, and takes the stacks out of `learned`. */
void prof_walk_news(struct reader reader, struct prof_tables *learned, struct prof_tables *tables);
