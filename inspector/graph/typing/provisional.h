/* What the typing leaves for the search for owners.
 *
 * A local variable may be a stale copy of a container whose buffer has since gone to another. So
 * its claim on the buffer is provisional. The claim gives the buffer a type and marks its spare
 * capacity as guessed stale, and is revoked if something else turns out to hold the buffer. */
#pragma once

#include "graph/graph.h"

struct provisional_claim {
    uint32_t object, type_info;
    uint64_t length; /* as the container gave it; a second copy that disagrees revokes the claim */
    uint64_t spare;  /* the bytes that it has added to the type_info's spare capacity */
    size_t first_stale,
        stale_count; /* its ranges among the guessed stale words, until those are sorted */
    bool is_revoked;
};

/* All zeros says that nothing was typed. The sets and `claimants` are then null. */
struct typing {
    uint32_t *claimants; /* of each object: the owner that its type came from, or NONE */
    VEC(struct provisional_claim) provisional_claims;
    struct map provisional_of_object; /* to the index of the object's last such claim */
    uint64_t
        *is_provisional; /* a set of the objects whose claim still stood when the typing ended */
    uint64_t *may_be_rescanned; /* a set of those among them whose claim weakens their edges */
    uint64_t *has_proved_spare; /* a set of the buffers whose spare capacity is proved stale */
};

/* Revokes a claim while the typing runs: its words are no longer guessed stale, and its spare
 * capacity no longer counts. The caller decides what type the object has next. */
void provisional_revoke(struct graph *graph, struct provisional_claim *claim);

/* Ends the typing: fills the two sets of provisional objects, and sorts the graph's stale words. */
void provisional_settle(struct typing *typing, struct graph *graph);

/* Takes an object that has just got its owner. If that contradicts a provisional claim, the object
 * loses its type. Returns true if its edges must then be scanned again. */
bool provisional_check_owner(struct typing *typing, struct graph *graph, uint32_t object);

void typing_free(struct typing *typing);
