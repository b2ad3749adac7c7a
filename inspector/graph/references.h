/* What an object or a variable points to, the largest first. */
#pragma once

#include "graph/graph.h"

#define NO_OFFSET UINT64_MAX

struct ranked_reference {
    uint32_t object;
    enum edge_strength strength; /* of the strongest pointer, if there are several */
    uint64_t held;
    uint64_t offset; /* of the first pointer to it, or NO_OFFSET */
};
typedef VEC(struct ranked_reference) ranked_reference_vec;

/* Each of these two fills an empty vector with the `max` largest references, and returns how many
 * there are in all. `held` is the result of graph_held_sizes. A size that is retained would hide a
 * large structure that something else also points into. */

uint64_t references_of_object(const struct graph *graph, const uint64_t *held, uint32_t object,
                              size_t max, ranked_reference_vec *references);
/* `roots` has indexes into the graph's roots, and the offsets count from `origin`. */
uint64_t references_of_roots(const struct graph *graph, const uint64_t *held, const u32_vec *roots,
                             uint64_t origin, size_t max, ranked_reference_vec *references);

/* Says what an edge of this strength points at, such as "its start". */
const char *edge_strength_phrase(enum edge_strength strength);
