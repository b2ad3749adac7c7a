/* Objects that say what they are, as those of an interpreter do. That says more than any declared
 * pointer, so it replaces the type that DWARF gave. */
#pragma once

#include "graph/typing/read_cache.h"

/* Shows every object to the runtime. Those that it recognizes, and the buffers of their items, get
 * their types. The words that they do not use join the graph's guessed stale words, which end
 * sorted. */
void described_objects_type(struct graph *graph, const struct object_rules *rules,
                            struct read_cache *cache);
