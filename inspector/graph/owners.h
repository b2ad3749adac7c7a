/* Gives each object its one owner. The strongest roots claim first, and within a class the
 * strongest edges, and then the shortest path. */
#pragma once

#include "graph/graph.h"

/* Unless `ends_are_dead`, a doubtful edge keeps its target alive. `earlier` may be null. */
void owners_assign(struct graph *graph, bool ends_are_dead, const suspect_vec *earlier);

/* A new vector, in address order. */
suspect_vec owners_list_suspects(const struct graph *graph);
