/* Turns a chain into the facts that a sentence needs. */
#pragma once

#include "suspects/chain.h"
#include "suspects/suspects_data.h"

/* `contents` is the chain's, from chain_contents. Text from the heap is kept only if
 * `shows_contents`.
 */
struct suspect_summary describe_chain(const struct tree *tree, const struct chain *chain,
                                      const uint64_t *contents, bool shows_contents,
                                      struct intern *strings);
