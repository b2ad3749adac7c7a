/* The part of a graph that a viewer of single objects can hold. */
#pragma once

#include "graph/paths.h"
#include "graph/subgraph_data.h"

/* This guards against files so large that a viewer fails to load them. */
enum { MAX_OBJECTS_IN_SUBGRAPH = 500000 };

/* Fills a new subgraph, which needs subgraph_free and does not depend on the graph afterwards. It
 * keeps the objects that own most. What each of them owns beyond those is one node, so that all
 * sizes still add up. */
void subgraph_take(struct subgraph *subgraph, const struct paths *paths);
