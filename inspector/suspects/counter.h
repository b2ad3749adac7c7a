/* A container as a rule keeps its length in a field. That field checks a count, and tells the true
 * header of a list from a cursor into it. */
#pragma once

#include "graph/graph.h"

/* Returns the number nearest to `count` among the 32-bit fields of an owner, which is an object or
 * a root as in the graph's `owner`. For a root these are the fields around its word. */
uint64_t counter_nearest(const struct graph *graph, uint32_t owner, uint64_t count);
