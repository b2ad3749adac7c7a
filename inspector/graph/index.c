#include "graph/index.h"

#include <assert.h>

#include "base/ranges.h"
#include "base/sort.h"
#include "base/text.h"

/* The tables grow with the heap's extent, which a damaged span could make arbitrarily large. */
#define MAX_HEAP_BYTES (1ULL << 44)

/* A processor's own cache holds this much. */
enum { MAX_CACHED_BYTES = 512 << 10 };

/* Slabs of one size often follow one another. Joined into one span, they keep the index small
 * enough for the processor's cache. */
static bool continues(const struct indexed_span *before, const struct indexed_span *span)
{
    return span_end(before) == span->start && before->size == span->size && !before->is_packed &&
           !span->is_packed && before->rounding.max_shift == span->rounding.max_shift &&
           before->rounding.usual_shift == span->rounding.usual_shift &&
           before->has_boundary_tags == span->has_boundary_tags &&
           before->allocator == span->allocator && span->size > 1 &&
           before->start >> CHUNK_SHIFT == (span_end(span) - 1) >> CHUNK_SHIFT;
}

static void add_span(struct object_index *index, const struct inventory *inventory,
                     const struct span *listed)
{
    struct indexed_span span = {.start = listed->start,
                                .size = listed->size,
                                .reciprocal = listed->slots > 1 ? UINT64_MAX / listed->size + 1 : 0,
                                .slots = listed->slots,
                                .first_word = (uint32_t)index->words.len,
                                .allocator = listed->allocator,
                                .first_if_full = NONE,
                                .rounding = listed->rounding,
                                .is_packed = listed->is_packed,
                                .is_exact = listed->is_exact,
                                .has_boundary_tags = listed->has_boundary_tags};
    assert(span.start >= index->extent.end);
    bool is_joined = index->spans.len && continues(vec_last(&index->spans), &span);
    uint32_t shift = is_joined ? vec_last(&index->spans)->slots % 64 : 0;
    for (uint32_t i = 0; 64ULL * i < span.slots; i++) {
        uint64_t bits = span_bits(&inventory->live, listed, i);
        if (shift)
            vec_last(&index->words)->bits |= bits << shift;
        if (shift && 64ULL * i + 64 - shift >= span.slots)
            break;
        vec_push(&index->words, {shift ? bits >> (64 - shift) : bits, 0});
        if (inventory->starts.len)
            vec_push(&index->starts, span.is_packed ? span_bits(&inventory->starts, listed, i) : 0);
    }
    index->extent =
        (struct range){index->spans.len ? index->extent.start : span.start, span_end(&span)};
    if (is_joined) {
        struct indexed_span *joined = vec_last(&index->spans);
        joined->slots += span.slots;
        joined->reciprocal = UINT64_MAX / span.size + 1;
    } else {
        vec_push(&index->spans, span);
    }
}

static void add_spans(struct object_index *index, const struct inventory *inventory)
{
    struct flat_inventory flat = inventory_flatten(inventory);
    vec_reserve(&index->spans, flat.spans.len + 1);
    vec_reserve(&index->words, inventory->live.len + 1);
    vec_each (span, &flat.spans)
        add_span(index, inventory, span);
    vec_push(&index->spans, {.start = UINT64_MAX, .first_word = (uint32_t)index->words.len});
    vec_push(&index->words, {0});
    index->block_rests = flat.block_rests;
    index->overlaps = flat.overlaps;
    index->first_overlap = flat.first_overlap;
    vec_free(&flat.spans);
}

static uint32_t add_table(struct object_index *index)
{
    memset(vec_extend(&index->tables, TABLE_ENTRIES), 0, TABLE_ENTRIES * sizeof *index->tables.at);
    return (uint32_t)(index->tables.len / TABLE_ENTRIES - 1);
}

static void map_chunk(struct object_index *index, struct range part, uint32_t span)
{
    uint32_t *region =
        &index->regions[(part.start >> REGION_SHIFT) - (index->extent.start >> REGION_SHIFT)];
    *region = *region ? *region : add_table(index);
    size_t chunk = (size_t)*region * TABLE_ENTRIES + (part.start >> CHUNK_SHIFT) % TABLE_ENTRIES;
    if (part.end - part.start == 1 << CHUNK_SHIFT) {
        vec_at(&index->tables, chunk) = ONE_SPAN | span;
        return;
    }
    uint32_t table =
        vec_at(&index->tables, chunk) ? vec_at(&index->tables, chunk) : add_table(index);
    index->tables.at[chunk] = table;
    for (uint64_t page = part.start >> PAGE_SHIFT; page << PAGE_SHIFT < part.end; page++) {
        uint32_t *entry = &index->tables.at[(size_t)table * TABLE_ENTRIES + page % TABLE_ENTRIES];
        *entry = *entry ? *entry : span;
    }
}

static void map_pages(struct object_index *index)
{
    index->regions = alloc_zeroed((index->extent.end >> REGION_SHIFT) -
                                      (index->extent.start >> REGION_SHIFT) + 1,
                                  sizeof *index->regions);
    add_table(index); /* of zeros, for all that is not there */
    for (uint32_t i = 0; i + 1 < index->spans.len; i++) {
        const struct indexed_span *span = &index->spans.at[i];
        for (uint64_t at = span->start, end; at < span_end(span); at = end) {
            end = MIN(align_up(at + 1, 1 << CHUNK_SHIFT), span_end(span));
            map_chunk(index, (struct range){at, end}, i + 1);
        }
    }
}

static struct range take_out(struct object_index *index, uint64_t address)
{
    struct slot slot = index_find(index, address);
    if (slot.size) {
        uint64_t number = (slot.start - slot.span->start) / slot.span->size;
        vec_at(&index->words, slot.span->first_word + number / 64).bits &= ~(1ULL << number % 64);
    }
    return (struct range){slot.start, slot.start + slot.size};
}

static uint64_t number_objects(struct object_index *index)
{
    uint64_t count = 0;
    for (struct indexed_span *span = index->spans.at; span && span->slots; span++) {
        uint64_t first = count;
        for (uint32_t i = span->first_word; i < span[1].first_word; i++) {
            uint64_t live = (uint64_t)__builtin_popcountll(vec_at(&index->words, i).bits);
            index->words.at[i].before = (uint32_t)count;
            index->bytes += span->is_packed ? 0 : live * span->size;
            count += live;
        }
        if (!span->is_packed && count - first == span->slots)
            span->first_if_full = (uint32_t)first;
    }
    vec_last(&index->words)->before = index->count = (uint32_t)count;
    return count;
}

/* The objects must have their numbers. */
static void measure_packed(struct object_index *index, const u64_vec *exact)
{
    uint16_t *sizes = exact->len ? alloc_zeroed(index->count, sizeof *sizes) : NULL;
    for (size_t i = 0; sizes && i < exact->len; i++) {
        uint64_t start = (exact->at[i] >> EXACT_SIZE_BITS) * PACKED_UNIT;
        struct slot slot = index_find(index, start);
        /* In a damaged heap, the entry may be that of another object, which overlapped this one. */
        if (slot.object != NONE && slot.start == start)
            sizes[slot.object] =
                (uint16_t)MIN(exact->at[i] % (1 << EXACT_SIZE_BITS), slot.size + PACKED_HEADER);
    }
    index->exact_sizes = sizes;
    for (const struct indexed_span *span = index->spans.at; span && span->slots; span++)
        for (struct object_cursor each = index_cursor(index, span, span + 1);
             span->is_packed && index_next(&each);)
            index->bytes += each.slot.size;
}

static size_t bytes_of_lookups(const struct object_index *index)
{
    size_t bytes = index->tables.len * sizeof *index->tables.at;
    for (const struct indexed_span *span = index->spans.at; span && span->slots; span++)
        bytes += sizeof *span + (span->first_if_full == NONE) *
                                    (span[1].first_word - span->first_word) *
                                    sizeof *index->words.at;
    return bytes;
}

bool index_open(struct object_index *index, const struct inventory *inventory, struct error *error)
{
    *index = (struct object_index){0};
    add_spans(index, inventory);
    uint64_t bytes = 0;
    vec_each (span, &index->spans)
        bytes += span->size * span->slots;
    if (bytes > MAX_HEAP_BYTES)
        return fail(error,
                    "the heap claims %s, and the limit is %s; it is likely damaged, so see what "
                    "'heapinspect arenas' says",
                    human_bytes((double)bytes).text, human_bytes(MAX_HEAP_BYTES).text);
    map_pages(index);
    vec_append(&index->allocators, inventory->allocators.at, inventory->allocators.len);
    vec_append(&index->list_heads, inventory->list_heads.at, inventory->list_heads.len);
    ranges_merge(&index->list_heads);
    vec_each (address, &inventory->caches)
        vec_push(&index->caches, take_out(index, *address));
    ranges_merge(&index->caches);
    vec_each (address, &inventory->freed)
        take_out(index, *address);
    vec_each (address, &inventory->own)
        vec_push(&index->own, take_out(index, *address).start);
    sort_unique(&index->own);
    uint64_t count = number_objects(index);
    if (count >= MAX_OBJECTS)
        return fail(
            error,
            "the heap has %s objects, and the limit is %s; 'heapinspect arenas' has no such "
            "limit",
            human_count((double)count).text, human_count(MAX_OBJECTS).text);
    measure_packed(index, &inventory->exact);
    index->is_large = bytes_of_lookups(index) > MAX_CACHED_BYTES;
    return true;
}

void index_close(struct object_index *index)
{
    vec_free(&index->spans);
    vec_free(&index->words);
    vec_free(&index->starts);
    vec_free(&index->own);
    vec_free(&index->allocators);
    vec_free(&index->list_heads);
    vec_free(&index->tables);
    vec_free(&index->caches);
    vec_free(&index->block_rests);
    alloc_free(index->exact_sizes);
    alloc_free(index->entries);
    alloc_free(index->regions);
    index->exact_sizes = NULL;
    index->regions = NULL;
}

const struct indexed_span *index_span_of(const struct object_index *index, uint32_t object)
{
    assert(object < index->count);
    size_t low = 0;
    for (size_t high = index->spans.len - 1; high - low > 1;) {
        size_t middle = (low + high) / 2;
        if (index_first_of(index, &index->spans.at[middle]) <= object)
            low = middle;
        else
            high = middle;
    }
    return &index->spans.at[low];
}

struct range index_range(const struct object_index *index, uint32_t object)
{
    const struct indexed_span *span = index_span_of(index, object);
    const struct live_word *first = &index->words.at[span->first_word], *word = first;
    for (size_t left = span[1].first_word - span->first_word; left > 1; left -= left / 2)
        word += word[left / 2].before <= object ? left / 2 : 0;
    uint64_t bits = word->bits;
    for (uint32_t skipped = word->before; skipped < object; skipped++)
        bits &= bits - 1;
    uint64_t number = (uint64_t)(64 * (word - first) + __builtin_ctzll(bits)),
             start = span->start + span->size * number;
    return (struct range){
        start, start + (span->is_packed ? packed_size(index, span, number, object) : span->size)};
}

void index_warm(const struct object_index *index, const uint64_t *words, size_t count)
{
    uint64_t addresses[MAX_WORDS_WARMED], low = index->extent.start,
                                          width = index->extent.end - low;
    const struct indexed_span *spans[MAX_WORDS_WARMED];
    size_t inside = 0;
    if (!index->is_large)
        return;
    for (size_t i = 0; i < MIN(count, MAX_WORDS_WARMED); i++) {
        addresses[inside] = words[i];
        inside += words[i] - low < width;
    }
    for (size_t i = 0; i < inside; i++) {
        spans[i] = index_near(index, addresses[i]);
        if (spans[i]) {
            __builtin_prefetch(spans[i]);
            __builtin_prefetch(spans[i] + 1);
        }
    }
    const struct live_word *exact[MAX_WORDS_WARMED];
    size_t exact_count = 0;
    for (size_t i = 0; i < inside; i++) {
        const struct indexed_span *span = spans[i];
        while (span && span[1].start <= addresses[i])
            span++;
        uint64_t offset = span ? addresses[i] - span->start : 0;
        if (!span || span->first_if_full != NONE || offset >= span->size * span->slots)
            continue;
        uint64_t word = span->first_word + (uint64_t)((__uint128_t)offset * span->reciprocal >> 70);
        __builtin_prefetch(&index->words.at[word]);
        if (span->is_packed)
            __builtin_prefetch(&index->starts.at[word]);
        if (span->is_exact && index->exact_sizes)
            exact[exact_count++] = &index->words.at[word];
    }
    for (size_t i = 0; i < exact_count; i++) {
        __builtin_prefetch(&index->exact_sizes[exact[i]->before]);
        __builtin_prefetch(&index->exact_sizes[exact[i][1].before]);
    }
}
