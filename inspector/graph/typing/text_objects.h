/* Finds the objects without a type that look like text. */
#pragma once

#include "graph/graph.h"

/* Returns a new set of them. `among` is a set to choose from, or null for all objects. The graph
 * must be linked, and have a target. */
uint64_t *text_objects_find(const struct graph *graph, const uint64_t *among);
