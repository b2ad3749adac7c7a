/* The paths as a profile, whose stacks are chains of holders. */
#pragma once

#include "graph/origins.h"
#include "graph/paths.h"

/* Fills a new heap profile with a sample for each path, type and thread. With a `focus`, it has
 * only the paths with a node that matches, and an estimate of the other objects whose allocation
 * stack matches. The graph must have a target. */
void path_profile_fill(struct profile *profile, const struct paths *paths, struct origins *origins,
                       const regex_t *focus);
