#include "suspects/mapping_groups.h"

#include "base/ranges.h"
#include "base/sort.h"
#include "base/text.h"
#include "suspects/footprint.h"
#include "suspects/mapping_search.h"

enum {
    /* About this many pages are looked at, which puts the error of the total near 1%. */
    PROBES = 16384,
    /* Reserved address space would make the stride too long for the mappings that matter. */
    MAX_STRIDE = 1 << 20,
    MAX_PROBES_OF_A_RANGE = 1 << 15,
    /* Fewer mappings have one size by chance. */
    MIN_EQUAL = 8,
    /* The dynamic linker maps a file up to five times, and a program may map it in many windows. */
    MIN_MAPPED_AGAIN = 32,
    MAX_GUARD = 64 << 10,
    /* A group is looked into if it has this percentage of the process's memory. */
    MIN_SHARE_SEARCHED = 10,
    GROUPS_KEPT = 12,
};
/* glibc keeps the stacks of ended threads for reuse, up to this size in all. */
#define STACK_CACHE_BYTES (40ULL << 20)

struct gathered {
    struct mapping_group group;
    range_vec ranges;
};

struct grouping {
    const struct mapping_source *source;
    const struct target *target;
    struct suspects *suspects;
    uint64_t stride;
    range_vec taken;
    struct map index;
    VEC(struct gathered) list;
};

static uint64_t measure(const struct grouping *self, struct range range)
{
    uint64_t stride =
        MAX(self->stride, align_up((range.end - range.start) / MAX_PROBES_OF_A_RANGE, PAGE));
    return footprint_measure(self->target, self->source->image.memory, range, stride, false);
}

static struct gathered *group_of(struct grouping *self, enum mapping_kind kind, const char *name,
                                 uint64_t size)
{
    uint32_t *index =
        map_at(&self->index, hash_word((uint64_t)name + size) * (MAPPINGS_OTHER + 1) + kind);
    if (*index == NONE) {
        *index = (uint32_t)self->list.len;
        vec_push(&self->list, {.group = {.kind = kind, .name = name}});
    }
    return &vec_at(&self->list, *index);
}

static void add_range(const struct grouping *self, struct gathered *to, struct range range)
{
    vec_push(&to->ranges, range);
    to->group.count++;
    to->group.mapped += range.end - range.start;
    to->group.bytes += measure(self, range);
}

/* Adds what is mapped of the range, and is in no earlier group. */
static void add_mapped_parts(struct grouping *self, struct gathered *to, struct range range)
{
    const struct mappings *mappings = &self->target->mappings;
    for (size_t i = vec_rank(&mappings->list, range.end, range.start);
         i < mappings->list.len && mappings->list.at[i].range.start < range.end; i++) {
        const struct mapping *mapping = &mappings->list.at[i];
        struct range rest = {MAX(range.start, mapping->range.start),
                             MIN(range.end, mapping->range.end)};
        for (struct range part; mapping->access && ranges_next_outside(&self->taken, &rest, &part);)
            add_range(self, to, part);
    }
}

static void settle(struct grouping *self)
{
    vec_each (each, &self->list)
        vec_append(&self->taken, each->ranges.at, each->ranges.len);
    ranges_merge(&self->taken);
}

static void add_managed_heaps(struct grouping *self)
{
    const struct graph *graph = self->source->graph;
    CLEANUP(managed_heaps_free)
    managed_heap_vec own =
        graph ? (managed_heap_vec){0} : runtimes_find_managed_heaps(self->source->image);
    vec_each (heap, graph ? &graph->managed : &own) {
        struct gathered *to = group_of(self, MAPPINGS_MANAGED, heap->name, 0);
        to->group.advice = heap->advice;
        to->group.limit = heap->limit;
        vec_each (range, &heap->ranges)
            add_mapped_parts(self, to, *range);
    }
    settle(self);
}

static void add_stacks(struct grouping *self)
{
    const struct thread_rules *rules = runtimes_detect(NULL).threads;
    CLEANUP(notes_free) note_vec ignored = {0};
    CLEANUP(map_free) struct map seen = {0};
    vec_each (thread, &self->target->threads) {
        struct range stack = rules->find(self->source->image, thread, &ignored).stack;
        if (stack.end && !ranges_find(&self->taken, stack.start) && map_add(&seen, stack.end))
            add_range(self, group_of(self, MAPPINGS_THREAD_STACKS, NULL, 0), stack);
    }
    AUTO_VEC thread_layout_vec ended = {0};
    rules->list_ended(self->source->image, &ended);
    uint64_t mapped = 0;
    vec_each (thread, &ended)
        mapped += thread->stack.end - thread->stack.start;
    /* The child of a fork has the stacks of its parent's threads, which nobody could have joined.
     */
    if (mapped > 2 * STACK_CACHE_BYTES && !self->target->is_forked)
        vec_each (thread, &ended)
            add_range(self, group_of(self, MAPPINGS_ENDED_STACKS, NULL, 0), thread->stack);
    settle(self);
}

static void add_variables(struct grouping *self)
{
    vec_each (module, &self->source->image.scope->modules->list) {
        const char *name = intern_copy(&self->suspects->strings, path_base(module->path));
        add_mapped_parts(self, group_of(self, MAPPINGS_STATIC, name, 0),
                         module_data(module, &self->target->mappings));
    }
    settle(self);
}

static bool has_guard(const struct mappings *mappings, const struct mapping *mapping)
{
    const struct mapping *below = mapping > mappings->list.at ? mapping - 1 : NULL;
    return below && !below->access && below->range.end == mapping->range.start &&
           below->range.end - below->range.start <= MAX_GUARD;
}

static void add_the_rest(struct grouping *self)
{
    const struct mappings *mappings = &self->target->mappings;
    vec_each (mapping, &mappings->list) {
        if (!mapping->access || starts_with(mapping->path, "[v"))
            continue;
        struct range rest = mapping->range;
        for (struct range part; ranges_next_outside(&self->taken, &rest, &part);) {
            struct gathered *to;
            if (mapping_is_file(mapping))
                to = group_of(self,
                              mapping_is_shared_memory(mapping) ? MAPPINGS_SHARED : MAPPINGS_FILE,
                              intern_copy(&self->suspects->strings, mapping->path), 0);
            else
                to =
                    group_of(self, has_guard(mappings, mapping) ? MAPPINGS_GUARDED : MAPPINGS_EQUAL,
                             NULL, part.end - part.start);
            add_range(self, to, part);
        }
    }
}

/* Returns how often the file is mapped from this offset. */
static uint64_t count_views(const struct mappings *mappings, const range_vec *ranges,
                            uint64_t offset)
{
    uint64_t views = 0;
    vec_each (range, ranges) {
        const struct mapping *mapping = mappings_find(mappings, range->start);
        views += mapping && mapping->offset == offset;
    }
    return views;
}

/* A file's pages belong to the page cache, so they count only where the program has written its own
 * copy, or where the number of mappings is the fault. */
static void weigh_file(const struct grouping *self, struct gathered *file)
{
    const struct mappings *mappings = &self->target->mappings;
    const struct mapping *first = mappings_find(mappings, file->ranges.at[0].start);
    if (first && count_views(mappings, &file->ranges, first->offset) >= MIN_MAPPED_AGAIN)
        file->group.bytes = file->group.mapped;
    else if (!first || !(first->access & MAY_WRITE) ||
             modules_find(self->source->image.scope->modules, first->range.start))
        file->group.bytes = 0;
}

/* Mappings that are too few to be a group of their own are put together, but for a large one, which
 * may be many that the kernel has joined. */
static void merge_small_groups(struct grouping *self)
{
    struct gathered *other = group_of(self, MAPPINGS_OTHER, NULL, 0);
    vec_each (each, &self->list) {
        enum mapping_kind kind = each->group.kind;
        bool may_be_heap = self->source->has_unread_heap && kind == MAPPINGS_EQUAL;
        if ((kind != MAPPINGS_EQUAL && kind != MAPPINGS_GUARDED) ||
            (each->group.count >= MIN_EQUAL && !may_be_heap))
            continue;
        bool is_large =
            each->group.bytes >= self->suspects->process_bytes / 100 * MIN_SHARE_SEARCHED;
        if (is_large && !may_be_heap &&
            mapping_split_equal_parts(self->source->image, &each->ranges)) {
            each->group.kind = MAPPINGS_EQUAL;
            each->group.count = each->ranges.len;
            each->group.mapped =
                each->ranges.len * (each->ranges.at[0].end - each->ranges.at[0].start);
            each->group.bytes = MIN(each->group.bytes, each->group.mapped);
            continue;
        }
        vec_append(&other->ranges, each->ranges.at, each->ranges.len);
        other->group.count += each->group.count;
        other->group.mapped += each->group.mapped;
        other->group.bytes += each->group.bytes;
        each->group.bytes = 0;
    }
}

static int by_bytes(const void *left, const void *right)
{
    const struct gathered *a = left, *b = right;
    if (a->group.bytes != b->group.bytes)
        return COMPARE(b->group.bytes, a->group.bytes);
    return COMPARE(a->ranges.len ? a->ranges.at[0].start : 0,
                   b->ranges.len ? b->ranges.at[0].start : 0);
}

void mapping_groups_find(const struct mapping_source *source, struct suspects *suspects)
{
    struct grouping self = {
        .source = source, .target = source->image.scope->target, .suspects = suspects};
    uint64_t writable = 0;
    vec_each (mapping, &self.target->mappings.list)
        writable += mapping->access & MAY_WRITE ? mapping->range.end - mapping->range.start : 0;
    self.stride = MIN(align_up(writable / PROBES + 1, PAGE), MAX_STRIDE);
    vec_each (pages, source->heap_pages)
        suspects->heap_bytes += measure(&self, *pages);
    suspects->process_bytes = suspects->heap_bytes;
    vec_append(&self.taken, source->heap_pages->at, source->heap_pages->len);

    add_managed_heaps(&self);
    add_stacks(&self);
    add_variables(&self);
    add_the_rest(&self);
    vec_each (each, &self.list) {
        if (each->group.kind == MAPPINGS_FILE)
            weigh_file(&self, each);
        suspects->process_bytes += each->group.bytes;
    }
    merge_small_groups(&self);
    vec_sort(&self.list, by_bytes);
    vec_each (each, &self.list) {
        vec_sort(&each->ranges, range_compare);
        if (each->group.bytes &&
            each->group.bytes >= suspects->process_bytes / 100 * MIN_SHARE_SEARCHED)
            mapping_search(source, &each->ranges, &each->group, &suspects->strings);
        if (each->group.bytes && suspects->mappings.len < GROUPS_KEPT) {
            each->group.example =
                each->group.example ? each->group.example : each->ranges.at[0].start;
            vec_push(&suspects->mappings, each->group);
        }
        vec_free(&each->ranges);
    }
    vec_free(&self.list);
    vec_free(&self.taken);
    map_free(&self.index);
}
