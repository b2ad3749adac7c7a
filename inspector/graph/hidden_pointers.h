/* Places where a process may keep pointers that do not show in the memory that we have of it. */
#pragma once

#include "graph/graph.h"

/* Whether the program may have called this function of the C library. It errs towards true for the
 * main program, and towards false for a library of the system. */
bool hidden_pointers_may_call(const struct graph *graph, const char *function);

struct kernel_doubt {
    const char *reason; /* it serves as the graph's doubt; null if there is none */
    const char *advice;
};

/* Says whether the kernel may hold pointers that we cannot see. */
struct kernel_doubt hidden_pointers_in_kernel(const struct graph *graph);

/* Returns the start of some memory that the program uses, and that a core from gcore does not list;
 * or 0. */
uint64_t hidden_pointers_find_unlisted(const struct graph *graph);
