#pragma once

#include "graph/graph.h"
#include "graph/typing/typed_roots.h"

/* Fills the graph's roots, in the order in which they claim. Returns a new, sorted vector of the
 * objects whose content is among them. */
u64_vec roots_find(struct graph *graph, const heap_vec *heaps, const struct inventory *inventory,
                   struct typed_roots *typed);
