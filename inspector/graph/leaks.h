/* The objects that are lost or possibly lost, in groups. */
#pragma once

#include "graph/holdings.h"
#include "graph/origins.h"

/* Fills a new result, which needs leaks_free. With a `focus`, only the objects whose type or
 * allocation stack matches are counted. */
void leaks_group(struct leaks *leaks, const struct graph *graph, struct origins *origins,
                 const regex_t *focus);

/* Replaces the samples of the profile of allocations by those of the proved leaks. */
void leaks_into_profile(const struct leaks *leaks, struct profile *profile);
