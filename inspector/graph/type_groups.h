/* The objects, added up by type. */
#pragma once

#include <regex.h>

#include "graph/dominators.h"
#include "graph/holdings.h"
#include "graph/paths.h"
#include "profile/profile.h"

/* Fills a new result, which needs type_groups_free. With a `focus`, its list has only the types
 * whose name matches. */
void type_groups_rank(struct type_groups *groups, const struct paths *paths,
                      const struct dominators *dominators, const regex_t *focus);

/* Fills a new heap profile with a sample for each type. */
void type_groups_into_profile(const struct type_groups *groups, struct profile *profile);
