/* What the typing leaves for the rest of the graph. A local variable may be a stale copy of a
 * container, so what it says of a buffer stands only until something else is seen to hold that. */
#pragma once

#include "graph/graph.h"

struct provisional_claim {
    uint32_t object, type_info;
    uint64_t length, spare;
    size_t first_dead, dead_count; /* in the graph's dead words, until those are sorted */
    bool is_revoked;
};

struct typing {
    uint32_t *claimants; /* of each object: the owner that its type came from, or NONE; or null */
    VEC(struct provisional_claim) provisional_claims;
    range_vec unproved; /* the dead words that may be alive after all */
    uint64_t
        *has_dead_room; /* a set of the buffers whose dead words are not among those; or null */
    range_vec lent;     /* the dead words of the loans, once the others are sorted */
};

/* Its unused parts count again. */
void provisional_revoke(struct typing *typing, struct graph *graph,
                        struct provisional_claim *provisional);

/* Sorts the graph's dead words. */
void loans_settle(struct typing *typing, struct graph *graph);

/* Calls the loans of buffers that went to another owner. True if the edges are wrong for that. */
bool loans_call_lost(struct typing *typing, struct graph *graph);
