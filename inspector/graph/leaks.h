/* What nothing points to, in groups. */
#pragma once

#include "graph/holdings.h"
#include "graph/origins.h"

/* With a `focus`, only the objects whose type or origin matches count as lost. */
void leaks_group(struct leaks *leaks, const struct graph *graph, struct origins *origins,
                 const regex_t *focus);

/* Replaces the samples of the profile of allocations by those of the proved leaks. */
void leaks_into_profile(const struct leaks *leaks, struct profile *profile);
