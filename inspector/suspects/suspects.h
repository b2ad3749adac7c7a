/* Finds where a process's memory accumulates, as Eclipse's Memory Analyzer finds its leak suspects.
 *
 * tree.h weighs the owners, chain.h follows the weight down from a root, rivals.h corrects owners
 * on the way, and describe.h says what was found. mapping_groups.h does the same for the memory
 * outside the heaps. None of it needs a type, though all of it uses one where there is one. */
#pragma once

#include "graph/origins.h"
#include "suspects/suspects_data.h"

struct suspects_request {
    struct origins *origins; /* It may be null. */
    bool shows_contents;
};

/* Corrects the owners of the structures that hold much of the heap, and gives each large table a
 * name that does not change as it grows. It comes after graph_finish, and before any paths are
 * made.
 *
 * With `suspects`, it also describes those structures there. Their `process_bytes` must be set. */
void suspects_find(struct graph *graph, const struct suspects_request *request,
                   struct suspects *suspects);
