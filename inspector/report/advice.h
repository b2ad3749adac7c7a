/* What a user can do to learn more of this very target. */
#pragma once

#include "graph/graph.h"
#include "report/report_data.h"

/* Returns a new sentence on why most objects have no type, and what would give them one. It returns
 * null if most have a type, or if nothing would help. `given_types` may be null. */
char *advice_on_types(const struct report_data *data, const struct graph *graph,
                      const name_vec *given_types);

/* Whether malloc's allocation stacks would help. They do not where a managed heap, or a group of
 * like mappings, has most of the memory. */
bool advice_needs_stacks(const struct report_data *data);
