/* Places where a process may keep pointers, and that do not show in what we have of it. */
#pragma once

#include "graph/graph.h"

/* Whether the program may have called this function of the C library's. */
bool hidden_pointers_may_call(const struct graph *graph, const char *function);

/* Why the kernel may hold pointers that we cannot see, as the graph's doubt; or null. */
const char *hidden_pointers_in_kernel(const struct graph *graph);

/* The start of memory that the program uses, and that a core from gcore does not list; or 0. */
uint64_t hidden_pointers_find_unlisted(const struct graph *graph);

/* A new, sorted vector of addresses in the pages where glibc keeps the state of getrandom. The
 * kernel may drop those pages at any time, so they are in no core and hold nothing of worth. */
u64_vec hidden_pointers_list_droppable(const struct graph *graph);
