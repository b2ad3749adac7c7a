#pragma once

#include "graph/graph.h"

/* Notes what the scans could not read, and what that does to the leaks. */
void losses_note(struct graph *graph);
