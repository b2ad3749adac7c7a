/* Guesses at the types of objects that nothing typed leads to. */
#pragma once

#include "graph/origins.h"

/* A lost object takes the type of reachable ones that are like it, and plain text is called text.
 * That takes a look at every object without a type, unless it is for `lost_only`. */
void type_guess_all(struct graph *graph, const struct origins *origins, bool lost_only);
