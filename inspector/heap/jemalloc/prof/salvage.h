/* Searches a whole core for the profiler's records, when its roots or tables are gone. */
#pragma once

#include "heap/jemalloc/prof/records.h"

/* Adds the address of each live tctx that its stack or its thread vouches for. `code` is where this
 * jemalloc's code lies, or empty. Unless `keep_layout`, it also picks the known layout that the
 * most records have. */
void prof_salvage(const struct memory *memory, struct layout *layout, bool keep_layout,
                  struct range code, u64_vec *found);
