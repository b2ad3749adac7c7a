#pragma once

#include "graph/paths.h"
#include "model/excerpt.h"

enum { MOST_OBJECTS_IN_EXCERPT = 500000 };

/* Keeps the objects that own most. What each of them owns beyond those is one node, so that all
 * sizes still add up. */
void excerpt_take(struct excerpt *excerpt, const struct paths *paths);
