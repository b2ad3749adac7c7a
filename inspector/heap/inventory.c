#include "heap/inventory.h"

#include <assert.h>

#include "base/bits.h"
#include "base/ranges.h"
#include "base/sort.h"

/* A packed span is closed at this many units, so that a large heap can be scanned in many jobs. */
enum { MAX_UNITS = 1 << 14 };
/* Up to this size of a span, the index's division by a reciprocal is exact. */
#define MAX_SLAB_SIZE (1ULL << 32)

static void grow(u64_vec *words, size_t count)
{
    size_t more = count - MIN(words->len, count);
    memset(vec_extend(words, more), 0, more * sizeof *words->at);
}

static uint32_t current_allocator(const struct inventory *inventory)
{
    return (uint32_t)MAX(inventory->allocators.len, 1) - 1;
}

void inventory_begin(struct inventory *inventory, const char *allocator)
{
    name_vec *names = &inventory->allocators;
    if (!names->len || strcmp(*vec_last(names), allocator) != 0)
        vec_push(names, allocator);
}

uint64_t *inventory_add(struct inventory *inventory, uint64_t start, uint64_t size, uint32_t slots,
                        struct rounding rounding)
{
    assert(rounding.usual_shift <= rounding.max_shift && rounding.max_shift < 64);
    size_t first = inventory->live.len;
    vec_push(&inventory->spans, {.start = start,
                                 .size = size,
                                 .first_bit = 64 * first,
                                 .slots = slots,
                                 .allocator = current_allocator(inventory),
                                 .rounding = rounding});
    grow(&inventory->live, first + ((size_t)slots + 63) / 64);
    return inventory->live.at + first;
}

static uint64_t end_of(const struct span *span)
{
    return span->start + span->size * span->slots;
}

void inventory_add_chunk(struct inventory *inventory, struct range object, bool is_live,
                         struct rounding rounding)
{
    uint64_t size = object.end + PACKED_HEADER - object.start;
    if (size > MAX_PACKED_SIZE) {
        if (is_live) {
            *inventory_add(inventory, object.start, object.end - object.start, 1, rounding) = 1;
            vec_last(&inventory->spans)->has_boundary_tags = true;
        }
        return;
    }
    struct span *span = inventory->spans.len ? vec_last(&inventory->spans) : NULL;
    if (!span || !span->is_packed || span->is_exact || span->slots >= MAX_UNITS ||
        end_of(span) != object.start || span->allocator != current_allocator(inventory)) {
        inventory_add(inventory, object.start, PACKED_UNIT, 0, rounding);
        span = vec_last(&inventory->spans);
        span->is_packed = span->has_boundary_tags = true;
    }
    uint64_t bit = span->first_bit + span->slots;
    span->slots += (uint32_t)(size / PACKED_UNIT);
    grow(&inventory->live, (span->first_bit + span->slots + 63) / 64);
    grow(&inventory->starts, inventory->live.len);
    bits_add(inventory->starts.at, bit);
    if (is_live)
        bits_add(inventory->live.at, bit);
}

/* No two starts of a packed span may be more than MAX_PACKED_SIZE apart. */
static bool may_join_exact_span(const struct inventory *inventory, uint64_t start)
{
    const struct span *span = inventory->spans.len ? vec_last(&inventory->spans) : NULL;
    return span && span->is_exact && span->slots < MAX_UNITS && start >= end_of(span) &&
           span->allocator == current_allocator(inventory) &&
           start / PACKED_UNIT - (*vec_last(&inventory->exact) >> EXACT_SIZE_BITS) <=
               MAX_PACKED_SIZE / PACKED_UNIT;
}

void inventory_add_exact(struct inventory *inventory, struct range object)
{
    uint64_t size = object.end - object.start;
    if (size > MAX_PACKED_SIZE) {
        *inventory_add(inventory, object.start, size, 1, (struct rounding){0}) = 1;
        return;
    }
    if (!may_join_exact_span(inventory, object.start))
        inventory_add(inventory, object.start, PACKED_UNIT, 0, (struct rounding){0});
    struct span *span = vec_last(&inventory->spans);
    span->is_packed = span->is_exact = true;
    span->slots = (uint32_t)((align_up(object.end, PACKED_UNIT) - span->start) / PACKED_UNIT);
    grow(&inventory->live, (span->first_bit + span->slots + 63) / 64);
    grow(&inventory->starts, inventory->live.len);
    uint64_t bit = span->first_bit + (object.start - span->start) / PACKED_UNIT;
    bits_add(inventory->starts.at, bit);
    bits_add(inventory->live.at, bit);
    vec_push(&inventory->exact, object.start / PACKED_UNIT << EXACT_SIZE_BITS | size);
}

void inventory_add_block(struct inventory *inventory, uint64_t address)
{
    vec_push(&inventory->blocks, {address, current_allocator(inventory)});
}

void inventory_claim(struct inventory *inventory, struct range pages)
{
    ranges_add(&inventory->claimed, pages);
}

void inventory_free(struct inventory *inventory)
{
    vec_free(&inventory->allocators);
    vec_free(&inventory->spans);
    vec_free(&inventory->live);
    vec_free(&inventory->starts);
    vec_free(&inventory->exact);
    vec_free(&inventory->blocks);
    vec_free(&inventory->freed);
    vec_free(&inventory->own);
    vec_free(&inventory->caches);
    vec_free(&inventory->in_flight);
    vec_free(&inventory->likely_freed);
    vec_free(&inventory->list_heads);
    vec_free(&inventory->pool_blocks);
    intern_free(&inventory->pool_names);
    map_free(&inventory->after_keys);
    vec_free(&inventory->claimed);
    vec_free(&inventory->damage);
    notes_free(&inventory->notes);
    *inventory = (struct inventory){0};
}

uint64_t span_bits(const u64_vec *bits, const struct span *span, uint32_t word)
{
    uint64_t first = span->first_bit / 64 + word, shift = span->first_bit % 64;
    uint64_t value = vec_at(bits, first) >> shift, left = span->slots - 64ULL * word;
    if (shift && first + 1 < bits->len)
        value |= bits->at[first + 1] << (64 - shift);
    return left < 64 ? value & ((1ULL << left) - 1) : value;
}

static bool is_possible(const struct span *span)
{
    if (!span->slots || !span->size || !span->start || span->start >= ADDRESS_LIMIT)
        return false;
    return span->size <
           (span->slots > 1 ? MAX_SLAB_SIZE / span->slots : ADDRESS_LIMIT - span->start);
}

/* Takes the first `count` slots off the span, and returns them as a span of their own. */
static struct span take_slots(struct span *span, uint32_t count)
{
    assert(count <= span->slots);
    struct span front = *span;
    front.slots = count;
    span->start += count * span->size;
    span->first_bit += count;
    span->slots -= count;
    return front;
}

/* Appends to `kept` the parts of the span around the live objects that hold one of the sorted
 * addresses, and appends those objects to `blocks`. */
static void cut_out_blocks(const struct inventory *inventory, struct span span,
                           const u64_vec *addresses, span_vec *kept, range_vec *blocks)
{
    for (size_t i = lower_bound(addresses->at, addresses->len, span.start);
         i < addresses->len && addresses->at[i] < end_of(&span); i++) {
        if (addresses->at[i] < span.start)
            continue; /* It lies in the block that was just cut out. */
        uint32_t first = (uint32_t)((addresses->at[i] - span.start) / span.size), end = first + 1;
        while (span.is_packed && first && !bits_has(inventory->starts.at, span.first_bit + first))
            first--;
        while (span.is_packed && end < span.slots &&
               !bits_has(inventory->starts.at, span.first_bit + end))
            end++;
        if (!bits_has(inventory->live.at, span.first_bit + first))
            continue;
        if (first)
            vec_push(kept, take_slots(&span, first));
        struct span block = take_slots(&span, end - first);
        vec_push(blocks, {block.start, end_of(&block) - (span.is_packed ? PACKED_HEADER : 0)});
    }
    if (span.slots)
        vec_push(kept, span);
}

/* A parent comes before its children, so a block that lies in another block is cut out later. */
static void replace_blocks(const struct inventory *inventory, span_vec *spans, range_vec *blocks)
{
    for (size_t next = 0; next < inventory->blocks.len;) {
        uint32_t child = inventory->blocks.at[next].allocator;
        AUTO_VEC u64_vec addresses = {0};
        for (; next < inventory->blocks.len && inventory->blocks.at[next].allocator == child;
             next++)
            vec_push(&addresses, inventory->blocks.at[next].address);
        sort_unique(&addresses);
        AUTO_VEC span_vec before = *spans;
        *spans = (span_vec){0};
        vec_each (span, &before) {
            if (span->allocator < child)
                cut_out_blocks(inventory, *span, &addresses, spans, blocks);
            else
                vec_push(spans, *span);
        }
    }
}

/* Of two spans with one start, the one that was added first comes first. */
static int by_start(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->first_bit, b->first_bit);
}

static void drop_overlaps(struct flat_inventory *flat)
{
    size_t kept = 0;
    vec_each (span, &flat->spans) {
        if (!kept || span->start >= end_of(&flat->spans.at[kept - 1]))
            flat->spans.at[kept++] = *span;
        else if (!flat->overlaps++)
            flat->first_overlap = span->start;
    }
    flat->spans.len = kept;
}

static void find_block_rests(struct flat_inventory *flat, range_vec *blocks)
{
    AUTO_VEC range_vec covered = {0};
    vec_each (span, &flat->spans)
        ranges_add(&covered, (struct range){span->start, end_of(span)});
    ranges_merge(blocks);
    vec_each (block, blocks)
        for (struct range rest; ranges_next_outside(&covered, block, &rest);)
            vec_push(&flat->block_rests, rest);
}

struct flat_inventory inventory_flatten(const struct inventory *inventory)
{
    struct flat_inventory flat = {0};
    AUTO_VEC range_vec blocks = {0};
    vec_reserve(&flat.spans, inventory->spans.len);
    vec_each (span, &inventory->spans)
        if (is_possible(span))
            vec_push(&flat.spans, *span);
    replace_blocks(inventory, &flat.spans, &blocks);
    vec_sort(&flat.spans, by_start);
    drop_overlaps(&flat);
    if (blocks.len)
        find_block_rests(&flat, &blocks);
    return flat;
}

void inventory_revive(struct inventory *inventory, const u64_vec *addresses)
{
    vec_each (span, &inventory->spans) {
        if (span->has_boundary_tags || span->is_exact)
            continue;
        for (size_t i = lower_bound(addresses->at, addresses->len, span->start);
             i < addresses->len && addresses->at[i] - span->start < span->size * span->slots; i++)
            bits_add(inventory->live.at,
                     span->first_bit + (addresses->at[i] - span->start) / span->size);
    }
}
