/* Walks the profiler's tables, and counts as prof.dump does.
 *
 * jemalloc lists each tctx twice: in its thread's hash table, and in a tree under its stack, which
 * the global table lists. A table that is being resized hides its entries, so the walk takes the
 * union of both routes, and calls the result complete only if one of them can be proved whole. */
#pragma once

#include "heap/jemalloc/prof/records.h"

/* `hints` may hold addresses that could be a tctx, or be null. Those that are live are counted. */
void prof_walk(struct reader reader, const u64_vec *hints, struct prof_tables *tables);
