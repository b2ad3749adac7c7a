/* Finds the variable that a user means, among those that point into the heap. */
#pragma once

#include "graph/graph.h"

struct variable {
    uint32_t name;    /* an index into the graph's `root_names` */
    uint64_t address; /* where its symbol starts; 0 if it has none */
    u32_vec roots;    /* indexes into the graph's roots; empty if nothing was found */
};

/* `name` is as a report shows it. One word of a global may be named as "server+0x58". The caller
 * frees `roots`, as for the next function. */
struct variable variable_named(const struct graph *graph, const char *name);
/* Finds the global around an address, or else a variable that has a pointer just there. */
struct variable variable_around(const struct graph *graph, uint64_t address);

/* Returns the object that all of the variable's pointers lead to, or NONE if there are several. */
uint32_t variable_only_target(const struct graph *graph, const struct variable *variable);
