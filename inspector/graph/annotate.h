/* Adds what the graph knows to other reports. */
#pragma once

#include "graph/graph.h"
#include "graph/holdings.h"
#include "heap/census.h"
#include "view/view_options.h"

/* The name lasts as long as the graph. */
void answer_add_type(struct address_answer *answer, const struct graph *graph);
void census_add_types(struct census *census, const struct graph *graph);
/* Both read the examples of the rows that are in view. */
void type_groups_add_contents(struct type_groups *groups, const struct graph *graph,
                              const struct view *view);
void leaks_add_contents(struct leaks *leaks, const struct graph *graph, const struct view *view);
