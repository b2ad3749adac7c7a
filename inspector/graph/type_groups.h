/* The objects, added up by type. */
#pragma once

#include <regex.h>

#include "analysis/view_options.h"
#include "graph/dominators.h"
#include "graph/paths.h"
#include "model/census.h"
#include "model/holdings.h"

/* With a `focus`, the list has only the types whose name matches. */
void type_groups_rank(struct type_groups *groups, const struct paths *paths,
                      const struct dominators *dominators, const regex_t *focus);

/* Fills a new heap profile with a sample for each type. */
void type_groups_into_profile(const struct type_groups *groups, struct profile *profile);

/* The name lasts as long as the graph. */
void answer_add_type(struct address_answer *answer, const struct graph *graph);
void census_add_types(struct census *census, const struct graph *graph);
/* Both read the examples of the rows that are in view. */
void type_groups_add_contents(struct type_groups *groups, const struct graph *graph,
                              const struct view *view);
void leaks_add_contents(struct leaks *leaks, const struct graph *graph, const struct view *view);
