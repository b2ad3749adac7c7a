/* Every live object of a process, as its allocators list them. */
#pragma once

#include "base/memory.h"
#include "base/notes.h"

/* A run of equal slots. */
struct span {
    uint64_t start, size; /* of the first slot */
    uint32_t slots;
    uint32_t first_word; /* of its bits in `live` */
};

struct inventory {
    VEC(struct span) spans; /* in any order */
    u64_vec live;           /* a bit for each slot */
    u64_vec freed;          /* slots that look live, but wait in a cache */
    u64_vec own;            /* addresses inside the allocators' own objects */
    u64_vec caches;         /* those of `own` through which objects come and go */
    range_vec claimed;      /* all the pages of the allocators, in use or not */
    note_vec notes;
    uint64_t faults; /* a fingerprint of what a later look might find in order; 0 if nothing */
};

/* Returns the words of its bits, all clear. */
static inline uint64_t *inventory_add(struct inventory *inventory, uint64_t start, uint64_t size,
                                      uint32_t slots)
{
    size_t words = (slots + 63) / 64;
    vec_push(&inventory->spans, {start, size, slots, (uint32_t)inventory->live.len});
    return memset(vec_extend(&inventory->live, words), 0, words * sizeof *inventory->live.at);
}

static inline void inventory_claim(struct inventory *inventory, struct range pages)
{
    if (inventory->claimed.len && vec_last(&inventory->claimed)->end == pages.start)
        vec_last(&inventory->claimed)->end = pages.end;
    else
        vec_push(&inventory->claimed, pages);
}

static inline void inventory_free(struct inventory *inventory)
{
    vec_free(&inventory->spans);
    vec_free(&inventory->live);
    vec_free(&inventory->freed);
    vec_free(&inventory->own);
    vec_free(&inventory->caches);
    vec_free(&inventory->claimed);
    notes_free(&inventory->notes);
    *inventory = (struct inventory){0};
}
