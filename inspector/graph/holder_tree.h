/* The paths as a tree that a person opens level by level. */
#pragma once

#include <regex.h>

#include "graph/dominators.h"
#include "profile/excerpt.h"

/* Returns a new array with the address of a typical object for each node, or 0 for one without
 * objects. It is the object that has the middle one of the node's bytes, or the nearest that is
 * no mere inside of another. */
uint64_t *holder_tree_examples(const struct paths *paths);

/* Fills a new tree with the largest nodes. With a `focus`, its tops are the nodes that match and
 * lie below no other match. */
void holder_tree_build(struct holder_tree *tree, const struct paths *paths,
                       const struct dominators *dominators, const uint64_t *examples,
                       const regex_t *focus);
