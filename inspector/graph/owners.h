/* Gives each object its one owner. The strongest roots claim first, and within a class the
 * strongest edges, and then the shortest path. */
#pragma once

#include "graph/graph.h"

/* A variable with many pointers is a program's state, and one with few is as often a cursor or a
 * cache that points into the middle of that. So the first kind sets out this many steps earlier. */
enum { HEAD_START = 3 };
/* A new array, beside the names of the roots. */
bool *owners_find_state(const struct graph *graph);

/* `claimants` has the owner that each object's type speaks for, or NONE. Both it and `earlier` may
 * be null. */
void owners_assign(struct graph *graph, const uint32_t *claimants, const suspect_vec *earlier);

/* A new vector, in address order. */
suspect_vec owners_list_suspects(const struct graph *graph);
