/* Joins the pieces of a list or a tree that several pointers lead into. */
#pragma once

#include "suspects/chain.h"

/* If a level of the chain is a piece of a larger linked structure, this gives all of the structure
 * to its header, and returns true. The graph then needs owners_reorder. */
bool headers_settle(struct tree *tree, const struct chain *chain);
