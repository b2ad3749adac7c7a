/* Tells what kind of container a level of a chain lies in, and how long that is. */
#pragma once

#include "suspects/chain.h"
#include "suspects/suspects_data.h"

struct collection collection_describe(const struct graph *graph, const struct chain *chain,
                                      const struct level *level, struct intern *strings);
