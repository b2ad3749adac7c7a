#pragma once

#include "graph/graph.h"

/* Notes where pointers may be that were not seen, and sets the graph's doubt if there are such
 * places. `claimed` has the allocators' pages. */
void unreadable_ranges_note(struct graph *graph, const range_vec *claimed);
