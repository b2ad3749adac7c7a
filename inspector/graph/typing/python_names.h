/* Every object of CPython points at its class, which says more than any declared pointer. */
#pragma once

#include "graph/typing/read_cache.h"

void python_name_objects(struct graph *graph, struct read_cache *cache);
