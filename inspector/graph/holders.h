/* The table of who holds most. */
#pragma once

#include "graph/dominators.h"
#include "graph/holdings.h"
#include "graph/origins.h"
#include "graph/paths.h"

void holders_rank(struct holders *holders, const struct paths *paths,
                  const struct dominators *dominators, struct origins *origins);
