/* What an object holds, for a user who has asked to see that. */
#pragma once

#include "graph/graph.h"

/* A new string of one short line: by field if its type is known, and otherwise as text or words. */
char *contents_describe(const struct graph *graph, uint64_t address);
