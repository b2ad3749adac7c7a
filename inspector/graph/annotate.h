/* Adds what the graph knows of types and contents to other results. */
#pragma once

#include "graph/graph.h"
#include "graph/holdings.h"
#include "heap/census.h"
#include "view/view_options.h"

/* Fills in the type of the live object at the answer's address, if it has one. The name lasts as
 * long as the graph. */
void answer_add_type(struct address_answer *answer, const struct graph *graph);
/* Names the most common type in each size class of the census. The census keeps its own strings. */
void census_add_types(struct census *census, const struct graph *graph);
/* Both describe the contents of the examples, in the rows that the view shows. They read the
 * target's memory, so they are called only for a user who has asked to see contents. */
void type_groups_add_contents(struct type_groups *groups, const struct graph *graph,
                              const struct view *view);
void leaks_add_contents(struct leaks *leaks, const struct graph *graph, const struct view *view);
