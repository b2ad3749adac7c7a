/* Numbers the live objects from 0, in address order, and finds the one around any address. */
#pragma once

#include "base/bits.h"
#include "base/error.h"
#include "heap/inventory.h"

/* An edge has 32 bits, and keeps two of them for its strength. */
enum { MAX_OBJECTS = 1 << 30 };
/* The three levels of the lookup cover 1 GiB, 2 MiB and 4 KiB. An entry of the middle level with
 * ONE_SPAN names a span that covers all of its 2 MiB, and has no table below it. */
enum { PAGE_SHIFT = 12, CHUNK_SHIFT = 21, REGION_SHIFT = 30, TABLE_ENTRIES = 512 };
#define ONE_SPAN (1U << 31)

/* As struct span, but its bits start at `first_word` of the index's `words` and `starts`. */
struct indexed_span {
    uint64_t start, size;
    uint64_t reciprocal; /* of the size, in units of 2^-64; 0 if there is one slot */
    uint32_t slots, first_word;
    uint32_t allocator;
    /* If all its slots are live: the number of the first, which spares a look at its bits.
     * Otherwise NONE. */
    uint32_t first_if_full;
    struct rounding rounding;
    bool is_packed, is_exact, has_boundary_tags;
};

struct live_word {
    uint64_t bits;
    uint32_t before; /* the number of its first live object */
};

struct object_index {
    VEC(struct indexed_span) spans; /* in address order, and then one that starts at the limit */
    VEC(struct live_word) words;
    u64_vec starts;        /* beside those; empty unless a span is packed */
    uint16_t *exact_sizes; /* by object, for those in exact spans; null if there are none */
    /* Null, or by object: one more than the offset at which references to it point, if a runtime
     * has said so. The graph fills this in. */
    uint8_t *entries;
    struct range extent;
    /* Three levels lead from an address to the first span on its page. 0 is none, so all count
     * from 1. */
    uint32_t *regions;
    u32_vec tables;
    uint32_t count;
    bool is_large; /* what a lookup reads does not fit the processor's cache */
    uint64_t bytes;
    name_vec allocators;
    range_vec list_heads; /* merged */
    u64_vec own;          /* the starts of the allocators' own objects, sorted */
    range_vec caches;     /* the allocators' own objects through which others come and go */
    /* These three are as in struct flat_inventory. */
    range_vec block_rests;
    uint64_t overlaps, first_overlap;
};

/* Indexes the inventory, which need not outlast the index. Cached objects and the allocators' own
 * are not live. It fails if the heap has too many objects or bytes, and needs index_close even
 * then. */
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

/* The size of the object that starts at this unit of a packed span. `object` is its number, or NONE
 * if it is not live. */
static inline uint64_t packed_size(const struct object_index *index,
                                   const struct indexed_span *span, uint64_t unit, uint32_t object)
{
    if (span->is_exact && object != NONE && index->exact_sizes)
        return index->exact_sizes[object];
    const uint64_t *starts = &index->starts.at[span->first_word + unit / 64];
    uint64_t later = starts[0] >> unit % 64 >> 1, next_word = unit - unit % 64 + 64;
    uint64_t end = later ? unit + 1 + (uint64_t)__builtin_ctzll(later)
                   : next_word < span->slots && starts[1]
                       ? next_word + (uint64_t)__builtin_ctzll(starts[1])
                       : span->slots;
    return (end - unit) * PACKED_UNIT - PACKED_HEADER;
}

/* The unit at which the object around this unit starts. No packed object has more units than a word
 * has bits, so the start is in this word or the one before. */
static inline uint64_t packed_start(const struct object_index *index,
                                    const struct indexed_span *span, uint64_t unit)
{
    const uint64_t *starts = &index->starts.at[span->first_word + unit / 64];
    uint64_t earlier = starts[0] << (63 - unit % 64);
    return earlier ? unit - (uint64_t)__builtin_clzll(earlier)
                   : unit - unit % 64 - 1 - (uint64_t)__builtin_clzll(starts[-1]);
}

/* The first span on the page of an address within the extent, or null. */
static inline const struct indexed_span *index_near(const struct object_index *index,
                                                    uint64_t address)
{
    uint32_t entry =
        index->regions[(address >> REGION_SHIFT) - (index->extent.start >> REGION_SHIFT)];
    entry =
        index->tables.at[(size_t)entry * TABLE_ENTRIES + (address >> CHUNK_SHIFT) % TABLE_ENTRIES];
    if (!(entry & ONE_SPAN))
        entry = index->tables
                    .at[(size_t)entry * TABLE_ENTRIES + (address >> PAGE_SHIFT) % TABLE_ENTRIES];
    return entry ? &index->spans.at[(entry & ~ONE_SPAN) - 1] : NULL;
}

/* Has the processor fetch what index_find will need for these words, all at once. One by one, each
 * word would wait for memory three times. */
enum { MAX_WORDS_WARMED = 256 };
void index_warm(const struct object_index *index, const uint64_t *words, size_t count);

/* Returns the slot around any address, live or not, in constant time. Several threads may call it
 * at once. */
static inline struct slot index_find(const struct object_index *index, uint64_t address)
{
    const struct slot none = {.object = NONE};
    const struct indexed_span *span =
        range_has(index->extent, address) ? index_near(index, address) : NULL;
    if (!span)
        return none;
    while (span[1].start <= address)
        span++;
    uint64_t offset = address - span->start;
    if (offset >= span->size * span->slots)
        return none;
    uint64_t number = (uint64_t)((__uint128_t)offset * span->reciprocal >> 64), size = span->size;
    if (span->first_if_full != NONE)
        return (struct slot){span->start + number * size, size,
                             span->first_if_full + (uint32_t)number, span};
    if (span->is_packed)
        number = packed_start(index, span, number);
    uint64_t bit = 1ULL << number % 64;
    const struct live_word *word = &index->words.at[span->first_word + number / 64];
    uint32_t object = word->bits & bit ? word->before + bits_in_word(word->bits & (bit - 1)) : NONE;
    if (span->is_packed) {
        size = packed_size(index, span, number, object);
        if (offset - number * PACKED_UNIT >= size)
            return none;
    }
    return (struct slot){span->start + number * span->size, size, object, span};
}

/* The request for an object was less than this many bytes below the size of its slot. */
static inline uint64_t slot_rounding(struct slot slot)
{
    return slot.span ? 1ULL << slot.span->rounding.max_shift : 1;
}

/* As a rule, the request was less than this many bytes below the size of the slot. */
static inline uint64_t slot_usual_rounding(struct slot slot)
{
    return slot.span ? 1ULL << slot.span->rounding.usual_shift : 1;
}

/* Whether the allocator could have answered a request of this many bytes with this slot. */
static inline bool slot_fits(struct slot slot, uint64_t request)
{
    return slot.size - request < slot_rounding(slot);
}

/* The number of the first live object that is not before this span. */
static inline uint32_t index_first_of(const struct object_index *index,
                                      const struct indexed_span *span)
{
    return index->words.at[span->first_word].before;
}

/* Steps through the live objects of some spans, in order. */
struct object_cursor {
    struct slot slot;
    const struct object_index *index;
    uint32_t word, end; /* `end` is the number of the first object that is left out */
    uint64_t bits;
};

static inline struct object_cursor index_cursor(const struct object_index *index,
                                                const struct indexed_span *first,
                                                const struct indexed_span *end)
{
    return (struct object_cursor){{.object = index_first_of(index, first) - 1, .span = first},
                                  index,
                                  first->first_word,
                                  index_first_of(index, end),
                                  index->words.at[first->first_word].bits};
}

static inline bool index_next(struct object_cursor *cursor)
{
    struct slot *slot = &cursor->slot;
    if (++slot->object == cursor->end)
        return false;
    while (!cursor->bits)
        cursor->bits = cursor->index->words.at[++cursor->word].bits;
    while (slot->span[1].first_word <= cursor->word)
        slot->span++;
    uint64_t number = (uint64_t)64 * (cursor->word - slot->span->first_word) +
                      (uint64_t)__builtin_ctzll(cursor->bits);
    cursor->bits &= cursor->bits - 1;
    slot->start = slot->span->start + number * slot->span->size;
    slot->size = slot->span->is_packed
                     ? packed_size(cursor->index, slot->span, number, slot->object)
                     : slot->span->size;
    return true;
}

#define index_each(cursor, index)                                                                  \
    for (struct object_cursor cursor =                                                             \
             index_cursor(index, (index)->spans.at, vec_last(&(index)->spans));                    \
         index_next(&(cursor));)

/* The span and the addresses of a live object. Each takes a binary search, so a pass over all
 * objects uses index_each instead. */
const struct indexed_span *index_span_of(const struct object_index *index, uint32_t object);
struct range index_range(const struct object_index *index, uint32_t object);
