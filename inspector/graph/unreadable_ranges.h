/* Memory that could not be read, and what that means for the leaks. */
#pragma once

#include "graph/graph.h"

/* Notes the memory that may hold pointers and could not be read, and sets the graph's doubt if that
 * leaves the leaks unproved. It follows graph_link, and needs a target. `claimed` has the
 * allocators' pages. */
void unreadable_ranges_note(struct graph *graph, const range_vec *claimed);
