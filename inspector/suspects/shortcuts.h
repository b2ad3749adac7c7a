/* Chooses among the roots that lead to one structure. */
#pragma once

#include "suspects/chain.h"

/* Gives an object on the chain's way a better root if there is one, and returns whether it did. The
 * graph then needs owners_reorder. Two kinds of root give way:
 *
 * - A thread's variable that points into what a global also reaches is a cache or a cursor.
 * - A global that happens to reach the start of a pool's block yields to a named one that points at
 * the very struct in that block. */
bool shortcuts_settle(struct tree *tree, const struct chain *chain);
