/* Says where an object hangs, in the few words that a sentence has room for. */
#pragma once

#include "graph/graph.h"
#include "suspects/suspects_data.h"

/* Returns the root of a reachable object, with the fields on the way to it. */
struct anchor anchor_of_object(const struct graph *graph, uint32_t object, struct intern *strings);
/* Returns the variable around an address in a module. Its root is null for any other address. */
struct anchor anchor_of_global(struct image image, uint64_t address, struct intern *strings);
