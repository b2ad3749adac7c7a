#pragma once

#include "graph/graph.h"

/* Weakens the edges that leave the spare room of a vector, and drops those of strings and lists. */
void stale_edges_demote(struct graph *graph, const struct spare_room *room);
