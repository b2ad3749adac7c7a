/* The pointers that wait, and the order in which they are followed. */
#pragma once

#include "graph/typing/claims.h"

/* Lets the pointers of the first queue that has any claim their targets, which goes one step
 * further from the roots. Returns false if none waits in the queues up to `last`, or if the budget
 * is spent. */
bool queues_walk_first(struct typer *typer, enum queue last);
/* Follows one step further all that waits in this queue, whatever waits in the others. */
void queues_walk(struct typer *typer, enum queue queue);
