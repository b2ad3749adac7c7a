/* Guesses at the types of objects that nothing typed leads to. */
#pragma once

#include "graph/origins.h"

/* An unreached object takes the type of reachable objects of its size that come from the same site,
 * have a holder of the same type, or have the same sort of value in each word. An object of plain
 * text is called text. Finding text takes a look at every object without a type, unless it is for
 * `lost_only`. Every such type is marked as a guess. */
void type_guess_all(struct graph *graph, const struct origins *origins, bool lost_only);
