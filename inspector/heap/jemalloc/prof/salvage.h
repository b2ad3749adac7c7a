/* Searches a whole core for the profiler's records, when its globals or its tables are lost. */
#pragma once

#include "heap/jemalloc/prof/records.h"

/* Appends to `found` the address of each live tctx that has a sound gctx or tdata. `code` is the
 * range of this jemalloc's code, which tells its records from another jemalloc's; it may be empty.
 * Unless `keep_layout`, also sets `layout` to the built-in layout that the most records fit. */
void prof_salvage(const struct memory *memory, struct layout *layout, bool keep_layout,
                  struct range code, u64_vec *found);
