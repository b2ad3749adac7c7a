/* Gives each object its one owner. The strongest roots claim first, and within a class the
 * strongest edges, and then the shortest path. */
#pragma once

#include "graph/typing/provisional.h"

/* `earlier` may be null. */
void owners_assign(struct graph *graph, const struct typing *typing, const suspect_vec *earlier,
                   uint32_t objects_in_a_job);

/* Makes the lost objects before this place in the order possibly lost. */
void owners_doubt_until(struct graph *graph, uint32_t end);

/* The objects that were not reached. It is a new vector, in address order. */
suspect_vec owners_list_suspects(const struct graph *graph);

/* A new set: what the objects between these places in the order point at. */
uint64_t *owners_find_targets(const struct graph *graph, uint32_t first, uint32_t end);
