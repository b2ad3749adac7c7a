/* What the threads have in hand. A container in mid-operation has live elements beyond its length,
 * and the thread that works on it has a pointer to it or into its buffer. */
#pragma once

#include "base/sort.h"
#include "graph/graph.h"

/* A new, sorted vector of the addresses in the threads' frames and registers. */
u64_vec in_hand_list(const struct graph *graph);

/* Whether one of them lies in the range, or at its end. */
static inline bool in_hand_has(const u64_vec *in_hand, struct range range)
{
    size_t first = lower_bound(in_hand->at, in_hand->len, range.start);
    return first < in_hand->len && in_hand->at[first] <= range.end;
}
