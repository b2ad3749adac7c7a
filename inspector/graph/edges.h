/* The scan of the whole heap, which gives each object its edges. */
#pragma once

#include "graph/graph.h"

/* Scans every object once, on all processors, and fills the graph's `first_edge` and `edges`.
 * If there are more edges than the graph's budget allows, it leaves the graph as it was, and
 * returns false with an estimate of their number in `expected`. */
bool edges_collect(struct graph *graph, const struct link_options *options, uint64_t *expected);

/* Gives the edges of one object the strengths that they have without its type, and without any
 * guess of stale words in it. The object must be in the typing's `may_be_rescanned`. `scanner`
 * starts as zeros, may serve many calls, and is closed by the caller. */
void edges_rescan(struct graph *graph, struct scanner *scanner, uint32_t object);
