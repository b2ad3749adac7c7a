/* Gives objects their owners breadth first, along the strongest edges first. */
#pragma once

#include "base/bits.h"
#include "graph/graph.h"

struct flood {
    struct graph *graph;
    const uint32_t *claimants;
    uint64_t *claimed;
    uint32_t count, expanded; /* of `order` */
    u32_vec waiting[GRADES];  /* objects that have edges of this grade yet to follow */
};

static inline void flood_claim(struct flood *flood, uint32_t object, uint32_t owner)
{
    if (!bits_add(flood->claimed, object))
        return;
    flood->graph->owner[object] = owner;
    flood->graph->order[flood->count++] = object;
}

/* The pointer that gave an object its type comes before any other. */
static inline enum grade flood_grade(const struct flood *flood, uint32_t source, uint32_t edge)
{
    uint32_t claimant = flood->claimants ? flood->claimants[edge_target(edge)] : NONE;
    return claimant == NONE     ? edge_grade(edge)
           : claimant == source ? GRADE_START
                                : MAX(edge_grade(edge), GRADE_INTERIOR);
}

/* Follows edges to starts, from the objects up to that place in the order. */
void flood_follow_starts(struct flood *flood, uint32_t end);
/* Goes on until no edge is left that is at least as strong as `weakest`. */
void flood_spread(struct flood *flood, enum grade weakest);
