/* The table of who holds most. */
#pragma once

#include "graph/dominators.h"
#include "graph/holdings.h"
#include "graph/origins.h"
#include "graph/paths.h"

/* Fills a new result with a row for each root and for each large container below it. The result
 * needs holders_free, and does not depend on the graph afterwards. The `focus` applies to
 * its tree alone, and may be null. */
void holders_rank(struct holders *holders, const struct paths *paths,
                  const struct dominators *dominators, struct origins *origins,
                  const regex_t *focus);
