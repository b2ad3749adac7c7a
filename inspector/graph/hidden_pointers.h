/* Places where a process may keep pointers, and that do not show in what we have of it. */
#pragma once

#include "graph/graph.h"

/* Whether the program may have called this function of the C library's. */
bool hidden_pointers_may_call(const struct graph *graph, const char *function);

/* Why the kernel may hold pointers that we cannot see, as the graph's doubt; or null. */
const char *hidden_pointers_in_kernel(const struct graph *graph);

/* The start of memory that the program uses, and that a core from gcore does not list; or 0. */
uint64_t hidden_pointers_find_unlisted(const struct graph *graph);
