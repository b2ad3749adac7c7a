/* Numbers the live objects from 0, in address order, and finds the one around any address. */
#pragma once

#include "base/error.h"
#include "model/inventory.h"

/* An edge keeps two bits for its grade. */
enum { MOST_OBJECTS = 1 << 30 };
enum { PAGE_SHIFT = 12, CHUNK_SHIFT = 21, REGION_SHIFT = 30, TABLE_ENTRIES = 512 };
#define ONE_SPAN (1U << 31)

struct indexed_span {
    uint64_t start, size;
    uint64_t reciprocal; /* of the size, in units of 2^-64; 0 if there is one slot */
    uint32_t slots, first_word;
};

struct live_word {
    uint64_t bits;
    uint32_t before; /* the number of its first live object */
};

struct object_index {
    VEC(struct indexed_span) spans; /* in address order, and then one that starts at the limit */
    VEC(struct live_word) words;
    struct range extent;
    /* Three levels lead from an address to the first span on its page. 0 is none, so all count
     * from 1. */
    uint32_t *regions;
    u32_vec tables;
    uint32_t count;
    uint64_t bytes;
    range_vec caches; /* the allocators' own objects through which others come and go */
};

bool index_open(struct object_index *index, const struct inventory *inventory, struct error *error);
void index_close(struct object_index *index);

struct slot {
    uint64_t start, size; /* a size of 0 means none */
    uint32_t object;      /* NONE unless it is live */
    const struct indexed_span *span;
};

static inline uint64_t span_end(const struct indexed_span *span)
{
    return span->start + span->size * span->slots;
}

static inline struct slot index_find(const struct object_index *index, uint64_t address)
{
    const struct slot none = {.object = NONE};
    if (!range_has(index->extent, address))
        return none;
    uint32_t entry =
        index->regions[(address >> REGION_SHIFT) - (index->extent.start >> REGION_SHIFT)];
    entry =
        index->tables.at[(size_t)entry * TABLE_ENTRIES + (address >> CHUNK_SHIFT) % TABLE_ENTRIES];
    if (!(entry & ONE_SPAN))
        entry = index->tables
                    .at[(size_t)entry * TABLE_ENTRIES + (address >> PAGE_SHIFT) % TABLE_ENTRIES];
    if (!entry)
        return none;
    const struct indexed_span *span = &index->spans.at[(entry & ~ONE_SPAN) - 1];
    while (span[1].start <= address)
        span++;
    uint64_t offset = address - span->start;
    if (offset >= span->size * span->slots)
        return none;
    uint64_t number = (uint64_t)((__uint128_t)offset * span->reciprocal >> 64),
             bit = 1ULL << number % 64;
    const struct live_word *word = &index->words.at[span->first_word + number / 64];
    return (struct slot){span->start + number * span->size, span->size,
                         word->bits & bit
                             ? word->before + (uint32_t)__builtin_popcountll(word->bits & (bit - 1))
                             : NONE,
                         span};
}

static inline bool index_is_live(const struct object_index *index, const struct indexed_span *span,
                                 uint32_t slot)
{
    return index->words.at[span->first_word + slot / 64].bits >> slot % 64 & 1;
}

/* The number of the first live object that is not before this span. */
static inline uint32_t index_first_of(const struct object_index *index,
                                      const struct indexed_span *span)
{
    return index->words.at[span->first_word].before;
}

/* By a search, so not for every object. */
struct range index_range(const struct object_index *index, uint32_t object);
