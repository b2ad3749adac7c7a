/* Reads the profiler of a process that is never stopped. The hash tables serve only to discover
 * tctxs. Each tctx is then read twice, and is kept if both readings name the same stack. */
#pragma once

#include "heap/jemalloc/prof/tables.h"
#include "target/page_cache.h"

/* Overwrites `tables`, which the caller frees with tables_free(). `copy` is a page cache of the
 * heap's process, and is cleared and refilled. If several rounds give no complete result, the last
 * one is returned with a note. */
void prof_read_running(const struct heap *heap, struct page_cache *copy,
                       struct prof_tables *tables);
