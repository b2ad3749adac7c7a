/* Reads a container's own words, and sees whether they agree with the heap. */
#pragma once

#include "graph/typing/claims.h"

enum validity { VALIDITY_NEUTRAL, VALIDITY_GOOD, VALIDITY_BAD };

struct container_state {
    enum validity validity; /* neutral if it is empty, or keeps its content outside the heap */
    uint64_t parts[MAX_PARTS];
    struct slot slot;     /* that the first part leads to */
    struct plan *element; /* null for text, or for a trait's object of unknown type */
    uint64_t stride;
    uint64_t offset; /* of the first element in that slot */
    uint64_t length, capacity;
    bool is_busy;      /* a thread points at the container itself */
    bool lacks_length; /* the optimizer did away with it */
};

/* Reads the container of a step at `address`, and checks its lengths against the slot that it
 * points to. It claims nothing. Fields beyond `parts` hold only if the state is good, or for a
 * container of nodes also neutral. */
struct container_state container_read(struct typer *typer, struct step *step, uint64_t address);

/* Whether a word may be a pointer at all. Null, small sentinels and tagged pointers are neutral. */
/* `last_mapping` is the one that an earlier call found, and starts empty. */
enum validity pointer_validity(const struct graph *graph, struct range *last_mapping,
                               uint64_t value);

/* Whether a slot starts at `address`, and has the size of one of these nodes. */
bool node_fits(const struct step *step, const struct container_state *state, struct slot slot,
               uint64_t address);

/* Whether a header and `count` elements are a request that the allocator could have answered with
 * the slot. */
static inline bool array_fits(uint64_t header, uint64_t count, uint64_t stride, struct slot slot)
{
    uint64_t bytes;
    return !__builtin_mul_overflow(count, stride, &bytes) && bytes <= slot.size &&
           slot_fits(slot, header + bytes);
}
