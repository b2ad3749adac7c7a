/* Shows the tree of a heap's pools, and says which of them fill it. */
#pragma once

#include "heap/census.h"
#include "output/document.h"
#include "suspects/suspects_data.h"

#define FINDING_POOL "pool"

/* Adds a table of the pools, each after its parent. People see the `top` that hold the most, or all
 * for 0. It adds nothing for a heap without pools. */
void pools_add_table(struct document *document, const struct census *heap, size_t top);

/* Adds a finding for each of the few kinds of pool that have the most. `suspects` gives the size of
 * the process, and may be null. */
void pools_add_findings(finding_vec *findings, const struct census *heap,
                        const struct suspects *suspects, bool shows_contents);
