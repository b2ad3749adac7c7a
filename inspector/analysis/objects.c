#include "analysis/objects.h"

#include "base/sort.h"
#include "base/text.h"
#include "jemalloc/arenas.h"
#include "model/sampling.h"

struct collection {
    struct map record_of_tctx;
    u64_vec excluded; /* addresses in thread caches, or inside jemalloc's own objects */
    object_vec *objects;
};

static void exclude_own(void *context, uint64_t address)
{
    vec_push(&((struct collection *)context)->excluded, address);
}

static void exclude_cached(void *context, uint64_t size, uint64_t address)
{
    (void)size;
    exclude_own(context, address);
}

/* free() leaves an extent's tctx as it was, and jemalloc's own large blocks inherit one. */
static void collect(void *context, const struct extent *extent)
{
    struct collection *self = context;
    uint32_t record = extent->tctx > 1 ? map_get(&self->record_of_tctx, extent->tctx) : NONE;
    if (record == NONE || extent->requested > extent->usable)
        return;
    size_t at = lower_bound(self->excluded.at, self->excluded.len, extent->pages.start);
    if (at == self->excluded.len || self->excluded.at[at] >= extent->pages.end)
        vec_push(self->objects,
                 {extent->address, extent->usable, extent->requested, extent->time, record});
}

/* A new array: what was found for each record. */
static struct counters *sum_by_record(const struct snapshot *snapshot, const object_vec *objects,
                                      size_t first)
{
    struct counters *sums = alloc_zeroed(snapshot->records.len, sizeof *sums);
    for (size_t i = first; i < objects->len; i++) {
        sums[objects->at[i].record].objects++;
        sums[objects->at[i].record].bytes += objects->at[i].usable;
    }
    return sums;
}

static bool agree(struct counters a, struct counters b)
{
    return a.objects == b.objects && a.bytes == b.bytes;
}

void objects_collect(const struct heap *heap, const struct snapshot *snapshot, object_vec *objects,
                     note_vec *notes)
{
    struct collection self = {.objects = objects};
    size_t first = objects->len;
    vec_each (record, &snapshot->records)
        if (record->live.objects)
            *map_at(&self.record_of_tctx, record->tctx) = (uint32_t)(record - snapshot->records.at);
    vec_append(&self.excluded, snapshot->tables.at, snapshot->tables.len);
    arenas_each(heap, &(struct arena_visitor){
                          .cached = exclude_cached, .own = exclude_own, .context = &self});
    sort_unique(&self.excluded);
    extents_each(heap, collect, &self);
    map_free(&self.record_of_tctx);
    vec_free(&self.excluded);

    AUTO_FREE struct counters *sums = sum_by_record(snapshot, objects, first);
    uint64_t missing = 0, extra = 0;
    for (size_t i = 0; i < snapshot->records.len; i++) {
        struct counters counted = snapshot->records.at[i].live;
        if (sums[i].objects > counted.objects)
            extra += sums[i].objects - counted.objects;
        else if (!agree(sums[i], counted))
            missing += MAX(counted.objects - sums[i].objects, 1);
    }
    if (missing || extra)
        notes_add(
            notes, NOTE_PARTIAL,
            "the list disagrees with the profiler's counters: %s objects are missing from it, "
            "and %s in it may have been freed; a thread was in malloc or free, or the heap is "
            "damaged",
            human_count((double)missing).text, human_count((double)extra).text);
}

void objects_weigh(const struct heap *heap, struct snapshot *snapshot)
{
    AUTO_VEC object_vec objects = {0};
    CLEANUP(notes_free) note_vec ignored = {0};
    objects_collect(heap, snapshot, &objects, &ignored);
    AUTO_FREE struct counters *sums = sum_by_record(snapshot, &objects, 0);
    size_t count = snapshot->records.len;
    memset(vec_extend(&snapshot->weights, count), 0, count * sizeof *snapshot->weights.at);
    vec_each (object, &objects) {
        if (!agree(sums[object->record], snapshot->records.at[object->record].live))
            continue;
        double weight = 1 / sampling_chance((double)object->usable, (double)snapshot->period);
        snapshot->weights.at[object->record].objects += weight;
        snapshot->weights.at[object->record].bytes += weight * (double)object->usable;
    }
}

struct holder_search {
    const struct heap *heap;
    uint64_t address;
    struct holder holder;
};

static void check_extent(void *context, const struct extent *extent)
{
    struct holder_search *search = context;
    if (!range_has(extent->pages, search->address))
        return;
    search->holder =
        (struct holder){HELD_BY_FREE_SPACE, extent->pages, extent->arena, extent->is_slab};
    if (extent->state != EXTENT_ACTIVE || search->address < extent->address)
        return;
    uint64_t region = (search->address - extent->address) / extent->usable;
    if (region >= extent->regions)
        return;
    uint64_t start = extent->address + region * extent->usable;
    search->holder.range = (struct range){start, start + extent->usable};
    if (!extent->is_slab || !extent_region_is_free(search->heap, extent, region))
        search->holder.kind = HELD_BY_OBJECT;
}

static void check_cached(void *context, uint64_t size, uint64_t address)
{
    (void)size;
    struct holder *holder = &((struct holder_search *)context)->holder;
    if (holder->kind == HELD_BY_OBJECT && holder->range.start == address)
        holder->kind = HELD_BY_CACHE;
}

static void check_block(void *context, struct range pages)
{
    struct holder_search *search = context;
    if (range_has(pages, search->address))
        search->holder = (struct holder){.kind = HELD_BY_METADATA, .range = pages};
}

struct holder objects_find_holder(const struct heap *heap, uint64_t address, bool *is_doubtful)
{
    struct holder_search search = {.heap = heap, .address = address};
    struct extent_losses losses = extents_each(heap, check_extent, &search);
    *is_doubtful |= !arenas_each(
        heap,
        &(struct arena_visitor){.block = check_block, .cached = check_cached, .context = &search});
    *is_doubtful |=
        search.holder.kind == HELD_BY_NOTHING && (losses.extents || losses.map_is_unreadable);
    return search.holder;
}
