/* Carries out the plans of values, and of all that they lead to. */
#pragma once

#include "graph/typing/claims.h"

/* Follows all that the values at hand own. Other pointers are left waiting. */
void walk_owned(struct typer *typer);

/* Lets one that has waited in this queue claim its target, and follows all that it then owns. */
void walk_pending(struct typer *typer, enum queue queue, const struct pending *pending);
