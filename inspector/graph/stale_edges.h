#pragma once

#include "graph/graph.h"

/* Weakens the edges that leave what looks like the spare room of a vector, a string or a list. */
void stale_edges_demote(struct graph *graph, const struct spare_room *room);
