#include "heap/inventory.h"

#include "base/bits.h"
#include "base/ranges.h"

/* A chunk is not split if the rest would be too small to be one. */
enum { CHUNK_ROUNDING = 2 * PACKED_UNIT, MAX_UNITS = 1 << 14 };

static void grow(u64_vec *words, size_t count)
{
    size_t more = count - MIN(words->len, count);
    memset(vec_extend(words, more), 0, more * sizeof *words->at);
}

uint64_t *inventory_add(struct inventory *inventory, uint64_t start, uint64_t size, uint32_t slots)
{
    size_t first = inventory->live.len;
    vec_push(&inventory->spans, {start, size, slots, (uint32_t)first,
                                 .allocator = (uint8_t)(MAX(inventory->allocators.len, 1) - 1)});
    grow(&inventory->live, first + (slots + 63) / 64);
    return inventory->live.at + first;
}

uint64_t *inventory_add_rounded(struct inventory *inventory, struct range object, uint16_t rounding)
{
    uint64_t *bits = inventory_add(inventory, object.start, object.end - object.start, 1);
    vec_last(&inventory->spans)->rounding = rounding;
    return bits;
}

void inventory_add_chunk(struct inventory *inventory, struct range object, bool is_live)
{
    uint64_t size = object.end + PACKED_HEADER - object.start;
    if (size > MAX_PACKED_SIZE) {
        if (is_live)
            *inventory_add_rounded(inventory, object, CHUNK_ROUNDING) = 1;
        return;
    }
    struct span *span = inventory->spans.len ? vec_last(&inventory->spans) : NULL;
    if (!span || !span->is_packed || span->slots >= MAX_UNITS ||
        span->start + span->size * span->slots != object.start) {
        inventory_add(inventory, object.start, PACKED_UNIT, 0);
        span = vec_last(&inventory->spans);
        span->rounding = CHUNK_ROUNDING;
        span->is_packed = true;
    }
    uint32_t unit = span->slots;
    span->slots += (uint32_t)(size / PACKED_UNIT);
    grow(&inventory->live, span->first_word + (span->slots + 63) / 64);
    grow(&inventory->starts, inventory->live.len);
    bits_add(inventory->starts.at + span->first_word, unit);
    if (is_live)
        bits_add(inventory->live.at + span->first_word, unit);
}

void inventory_claim(struct inventory *inventory, struct range pages)
{
    ranges_add(&inventory->claimed, pages);
}

void inventory_free(struct inventory *inventory)
{
    vec_free(&inventory->spans);
    vec_free(&inventory->live);
    vec_free(&inventory->starts);
    vec_free(&inventory->passing);
    vec_free(&inventory->allocators);
    vec_free(&inventory->list_heads);
    vec_free(&inventory->freed);
    vec_free(&inventory->own);
    vec_free(&inventory->caches);
    vec_free(&inventory->claimed);
    map_free(&inventory->after_keys);
    notes_free(&inventory->notes);
    *inventory = (struct inventory){0};
}
