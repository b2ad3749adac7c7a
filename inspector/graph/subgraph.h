#pragma once

#include "graph/paths.h"
#include "graph/subgraph_data.h"

enum { MAX_OBJECTS_IN_SUBGRAPH = 500000 };

/* Keeps the objects that own most. What each of them owns beyond those is one node, so that all
 * sizes still add up. */
void subgraph_take(struct subgraph *subgraph, const struct paths *paths);
