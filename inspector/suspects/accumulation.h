/* Finds where the memory accumulates among objects that a runtime describes. Nothing has to be
 * guessed from shapes there: a container says that it is one, and each field has its name. */
#pragma once

#include "suspects/suspects_data.h"
#include "suspects/tree.h"

/* Returns the name of the heaviest root if most of what it holds is behind described objects, and
 * otherwise NONE. */
uint32_t accumulation_root(const struct tree *tree);

/* Follows that root, and adds the objects that the result accounts for to `contents`. */
struct suspect_summary accumulation_describe(const struct tree *tree, uint32_t root_name,
                                             bool shows_contents, uint64_t *contents,
                                             struct intern *strings);
