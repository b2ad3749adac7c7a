/* What freeing each object would release. dominators.h has the same for the nodes of the paths, at
 * a fraction of the cost, and graph_retained has it for a single object. */
#pragma once

#include "graph/paths.h"

/* Returns a new array with the retained bytes of each object, or null if working them out would not
 * fit into the memory. Only the edges that sharing.h counts keep an object alive. */
uint64_t *retained_sizes(const struct paths *paths);
