/* Carries out the plans of values, and of all that they lead to. */
#pragma once

#include "graph/types/claims.h"

/* Follows all that the values at hand own. Other pointers are left waiting. */
void walk_owned(struct typer *typer);

/* Lets the pointers of the first queue that has any claim their targets: one step further from the
 * roots. False if none is waiting in the queues up to `last`. */
bool walk_waiting(struct typer *typer, enum queue last);
/* Follows one step further all that waits in this queue, whatever waits in the others. */
void walk_queue(struct typer *typer, enum queue queue);
