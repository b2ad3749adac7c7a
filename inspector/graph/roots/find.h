/* Finds the roots of a real process: its variables, its threads, and all its other writable memory.
 */
#pragma once

#include "graph/graph.h"
#include "graph/typing/typed_roots.h"

/* Adds the roots of the graph's target, and leaves all roots in the order of roots_order. The
 * variables that DWARF describes go into `typed`. Returns a new, sorted vector of the numbers of
 * the objects whose words are all among the roots, such as a block of dynamic TLS. */
u64_vec roots_find(struct graph *graph, const heap_vec *heaps, const struct inventory *inventory,
                   struct typed_roots *typed);
