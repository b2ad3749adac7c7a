/* The scan of the whole heap, which gives each object its edges. */
#pragma once

#include "graph/graph.h"

/* Scans every object once, on all processors, and fills the graph's `first_edge` and `edges`.
 * Returns false if the edges need more than `available` bytes; `needed` is then an estimate of how
 * many. */
bool edges_collect(struct graph *graph, const struct link_options *options, uint64_t available,
                   uint64_t *needed);

/* Gives the edges of one object the strengths that they have without its type, and without any
 * guess of stale words in it. The object must be in the typing's `may_be_rescanned`. `scanner`
 * starts as zeros, may serve many calls, and is closed by the caller. */
void edges_rescan(struct graph *graph, struct scanner *scanner, uint32_t object);
