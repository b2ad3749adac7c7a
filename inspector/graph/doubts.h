/* Finds the reasons, other than doubtful edges, why an unreached object may not be lost. */
#pragma once

#include "graph/typing/provisional.h"

/* Adds a root with a doubtful edge for each such object that is not in the set `reached`. The graph
 * must have its edges. */
void doubts_add_roots(struct graph *graph, const struct typing *typing, const uint64_t *reached);
