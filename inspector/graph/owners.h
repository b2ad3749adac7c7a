/* Gives each object its one owner, in a single search. The strongest class of roots claims first.
 * Within a class the strongest edges claim first, and among those the shortest path wins. */
#pragma once

#include "graph/graph.h"

/* Fills the graph's `owner`, `order`, `reached` and `lost`. It adds the roots of the classes
 * ROOT_UNSETTLED and ROOT_DOUBTFUL, and revokes the provisional types that an owner contradicts. */
void owners_assign(struct graph *graph, const struct link_options *options);

/* Makes the lost objects before the place `end` in the order possibly lost. */
void owners_doubt_until(struct graph *graph, uint32_t end);

/* Returns a new vector of the objects that were not reached, in address order. */
suspect_vec owners_list_suspects(const struct graph *graph);

/* Returns a new set of the objects that those between two places in the order point at. Doubtful
 * edges do not count. */
uint64_t *owners_find_targets(const struct graph *graph, uint32_t first, uint32_t end);

/* Gives an object to a root or an object that points to it. The order is out of date until
 * owners_reorder. */
void owners_change(struct graph *graph, uint32_t object, uint32_t owner);

/* Keeps the changes if the owners still form a tree of exactly the reachable objects. Otherwise it
 * takes them all back, and returns false. */
bool owners_reorder(struct graph *graph);
