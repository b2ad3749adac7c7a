/* Adds levels to a chain, each from the children of the one before, while they have enough of the
 * weight. */
#pragma once

#include "suspects/chain.h"

/* The chain takes over `first`, which has only its entries so far. No level below takes any of the
 * objects in `taken`, which must include those entries. */
void descent_run(struct chain *chain, const struct tree *tree, struct level first,
                 const u32_vec *taken);

/* Sets the chain's `many` from its levels. */
void descent_find_many(struct chain *chain);
