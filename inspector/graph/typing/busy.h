/* The addresses that the threads are working with. A container in the middle of an operation has
 * live elements beyond its length, and the thread that works on it has a pointer to it or into its
 * buffer. */
#pragma once

#include "base/sort.h"
#include "graph/graph.h"

/* A new, sorted vector of the addresses in the threads' frames and registers. */
u64_vec busy_list(const struct graph *graph);

/* Whether one of those addresses lies in the range, or at its end. */
static inline bool busy_has(const u64_vec *busy, struct range range)
{
    size_t first = lower_bound(busy->at, busy->len, range.start);
    return first < busy->len && busy->at[first] <= range.end;
}
