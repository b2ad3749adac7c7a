/* Chooses the objects that a page carries. */
#pragma once

#include "graph/paths.h"
#include "profile/excerpt.h"

/* Fills a new excerpt, which does not depend on the graph afterwards. It opens the objects at the
 * `examples`, those that retain most, and then their surroundings, as far as there is room. */
void excerpt_take(struct excerpt *excerpt, const struct paths *paths, const u64_vec *examples);
