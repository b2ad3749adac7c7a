#include "suspects/mapping_search.h"

#include "base/ranges.h"
#include "base/sort.h"
#include "suspects/anchor.h"
#include "suspects/clue.h"
#include "suspects/footprint.h"
#include "suspects/interior.h"
#include "suspects/texts.h"

enum {
    /* The first pages of a mapping show whether it repeats, and each costs a read. */
    MAX_PAGES_READ = 1 << 16,
    HEADER_WORDS = 2,
    MIN_PARTS = 8,
    MIN_REGULAR = 80, /* percent */
    SAMPLES = 32,
    BYTES_INSPECTED = 1 << 30,
    DESCRIPTOR_BYTES = 2560,
};

/* The pages that have one value in one word of their start. */
struct mark {
    uint64_t value, word, last, gap;
    uint32_t count, regular;
};

static struct mark find_header(struct image image, struct range range)
{
    CLEANUP(map_free) struct map index = {0};
    AUTO_VEC VEC(struct mark) marks = {0};
    struct memory memory = memory_shared(image.memory);
    range.end = MIN(range.end, range.start + (uint64_t)MAX_PAGES_READ * PAGE);
    for (uint64_t page = range.start, words[HEADER_WORDS]; page < range.end; page += PAGE) {
        if (image.scope->target->is_live &&
            !footprint_has_page(image.scope->target, image.memory, page))
            continue;
        for (uint64_t i = 0,
                      count = memory_read(&memory, page, words, sizeof words) ? HEADER_WORDS : 0;
             i < count; i++) {
            uint32_t *at = words[i] ? map_at(&index, words[i] + i) : NULL;
            if (at && *at == NONE) {
                *at = (uint32_t)marks.len;
                vec_push(&marks, {words[i], i, page, 0, 1, 0});
            } else if (at) {
                struct mark *mark = &vec_at(&marks, *at);
                mark->regular += page - mark->last == mark->gap;
                *mark = (struct mark){mark->value,  i, page, page - mark->last, mark->count + 1,
                                      mark->regular};
            }
        }
    }
    struct mark best = {0};
    vec_each (mark, &marks)
        if (mark->count >= MIN_PARTS && mark->gap > PAGE &&
            100 * (mark->regular + 2) >= MIN_REGULAR * mark->count &&
            2 * mark->count * mark->gap > range.end - range.start && mark->count > best.count)
            best = *mark;
    return best;
}

bool mapping_split_equal_parts(struct image image, range_vec *ranges)
{
    struct mark header = find_header(image, vec_at(ranges, 0));
    if (!header.count)
        return false;
    range_vec parts = {0};
    vec_each (range, ranges) {
        uint64_t first = range == ranges->at
                             ? range->start + (header.last - range->start) % header.gap
                             : range->start;
        for (uint64_t at = first; at + header.gap <= range->end; at += header.gap)
            if (memory_pointer(image.memory, at + WORD * header.word) == header.value)
                vec_push(&parts, {at, at + header.gap});
    }
    if (parts.len < MIN_PARTS) {
        vec_free(&parts);
        return false;
    }
    vec_free(ranges);
    *ranges = parts;
    return true;
}

struct pointer_search {
    const range_vec *ranges;
    struct range extent;
    uint64_t *is_pointed_to;
    uint64_t count;
    /* Each range that is reached for the first time is a vote for the place of its pointer. */
    u64_vec places;
    u32_vec reached; /* those ranges, in the same order */
};

static bool note_pointer(void *context, uint64_t address, const uint64_t *words)
{
    struct pointer_search *self = context;
    const struct range *range =
        range_has(self->extent, words[0]) ? ranges_find(self->ranges, words[0]) : NULL;
    if (range && bits_add(self->is_pointed_to, (size_t)(range - self->ranges->at))) {
        self->count++;
        vec_push(&self->places, address);
        vec_push(&self->reached, (uint32_t)(range - self->ranges->at));
    }
    return self->count < self->ranges->len;
}

/* A chain of leaked mappings still points to itself, so the words of a mapping count only once
 * something points to that mapping. Beyond BYTES_INSPECTED, only its first page is read. */
static void follow_chains(struct pointer_search *self, const struct memory *memory)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < self->reached.len && self->count < self->ranges->len; i++) {
        struct range range = self->ranges->at[self->reached.at[i]];
        bytes += range.end - range.start;
        range.end = bytes > BYTES_INSPECTED ? range.start + PAGE : range.end;
        memory_scan(memory, range, note_pointer, self);
    }
}

/* A program's own allocator keeps its pointers in mappings of other sizes. Returns false if there
 * is too much of those to search. */
static bool search_other_mappings(struct pointer_search *self, const struct mapping_source *source)
{
    const struct target *target = source->image.scope->target;
    AUTO_VEC range_vec known = {0};
    vec_append(&known, self->ranges->at, self->ranges->len);
    vec_append(&known, source->heap_pages->at, source->heap_pages->len);
    vec_each (thread, &target->threads) {
        const struct mapping *stack = mappings_find(&target->mappings, thread->in_stack);
        if (stack)
            vec_push(&known, stack->range);
    }
    ranges_merge(&known);
    uint64_t bytes = 0;
    vec_each (mapping, &target->mappings.list) {
        struct range rest = mapping->range, part;
        while ((mapping->access & MAY_WRITE) && !mapping_is_file(mapping) &&
               2 * self->count < self->ranges->len && ranges_next_outside(&known, &rest, &part)) {
            if ((bytes += part.end - part.start) > BYTES_INSPECTED)
                return false;
            memory_scan(source->image.memory, part, note_pointer, self);
        }
    }
    return true;
}

static void find_pointers(const struct mapping_source *source, const range_vec *ranges,
                          struct mapping_group *group, struct intern *strings)
{
    const struct graph *graph = source->graph;
    const struct heap_scope *scope = source->image.scope;
    struct pointer_search self = {
        ranges, {ranges->at[0].start, vec_last(ranges)->end}, bits_new(ranges->len), 0, {0}, {0}};
    vec_each (module, &scope->modules->list)
        if (!path_is_c_library(module->path))
            memory_scan(source->image.memory, module_data(module, &scope->target->mappings),
                        note_pointer, &self);
    if (graph) {
        index_each (each, &graph->index)
            memory_scan(graph->memory,
                        (struct range){each.slot.start, each.slot.start + each.slot.size},
                        note_pointer, &self);
        vec_each (stack, &graph->stacks_in_use)
            memory_scan(graph->memory, *stack, note_pointer, &self);
    }
    uint64_t place = self.places.len ? self.places.at[self.places.len / 2] : 0;
    group->was_searched = graph && (ranges->len == 1 || search_other_mappings(&self, source));
    if (group->kind != MAPPINGS_FILE)
        follow_chains(&self, source->image.memory);
    group->pointed_to = self.count;
    uint32_t object = graph ? index_find(&graph->index, place).object : NONE;
    group->anchor = object != NONE ? anchor_of_object(graph, object, strings)
                                   : anchor_of_global(source->image, place, strings);
    alloc_free(self.is_pointed_to);
    vec_free(&self.places);
    vec_free(&self.reached);
}

/* Returns the range with the most touched memory, of those that are looked at. */
static struct range find_largest(struct image image, const range_vec *ranges)
{
    struct range largest = {0};
    uint64_t most = 0;
    vec_each (range, ranges) {
        uint64_t size = range->end - range->start;
        uint64_t bytes = size > most ? footprint_measure(image.scope->target, image.memory, *range,
                                                         align_up(size / 64 + 1, PAGE), false)
                                     : 0;
        largest = bytes > most ? *range : largest;
        most = MAX(most, bytes);
    }
    return largest.end ? largest : ranges->at[0];
}

static void inspect_contents(const struct mapping_source *source, const range_vec *ranges,
                             struct mapping_group *group, struct intern *strings)
{
    group->interior = interior_inspect(source->image, ranges, BYTES_INSPECTED, false, strings);
    if (group->interior.stride)
        group->interior.records = group->bytes / group->interior.stride;
    AUTO_VEC range_vec starts = {0};
    for (size_t i = 0; i < MIN(ranges->len, SAMPLES); i++)
        vec_push(&starts, ranges->at[i * ranges->len / MIN(ranges->len, SAMPLES)]);
    texts_find_prefix(&group->texts, source->image, &starts,
                      source->shows_contents ? strings : NULL);
}

/* A thread's descriptor lies at the top of its stack, and has the function that it started in. */
static struct clue find_start_function(struct image image, const range_vec *stacks,
                                       struct intern *strings)
{
    AUTO_VEC range_vec tops = {0};
    for (size_t i = 0; i < MIN(stacks->len, SAMPLES); i++) {
        uint64_t top = stacks->at[i * stacks->len / MIN(stacks->len, SAMPLES)].end;
        vec_push(&tops, {top - DESCRIPTOR_BYTES, top});
    }
    struct clue clue = clue_of_objects(image, &tops, strings);
    return clue.kind == CLUE_FUNCTION ? clue : (struct clue){0};
}

void mapping_search(const struct mapping_source *source, const range_vec *ranges,
                    struct mapping_group *group, struct intern *strings)
{
    struct range largest;
    switch (group->kind) {
    case MAPPINGS_MANAGED:
        break;
    case MAPPINGS_ENDED_STACKS:
    case MAPPINGS_THREAD_STACKS:
        group->clue = find_start_function(source->image, ranges, strings);
        break;
    case MAPPINGS_STATIC:
        largest = find_largest(source->image, ranges);
        group->anchor = anchor_of_global(
            source->image, largest.start + (largest.end - largest.start) / 2, strings);
        break;
    case MAPPINGS_OTHER:
        largest = find_largest(source->image, ranges);
        group->example = largest.start;
        find_pointers(source, &(range_vec){&largest, 1, 1}, group, strings);
        group->interior = interior_inspect(source->image, ranges, BYTES_INSPECTED,
                                           source->has_unread_heap, strings);
        group->interior.records =
            group->interior.stride ? group->bytes / group->interior.stride : 0;
        break;
    default:
        find_pointers(source, ranges, group, strings);
        if (group->kind != MAPPINGS_FILE && group->kind != MAPPINGS_GUARDED)
            inspect_contents(source, ranges, group, strings);
    }
}
