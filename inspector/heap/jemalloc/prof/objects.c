#include "heap/jemalloc/prof/objects.h"

#include "base/sort.h"
#include "base/text.h"
#include "heap/jemalloc/jemalloc.h"
#include "heap/jemalloc/pages/arenas.h"
#include "profile/sampling.h"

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

/* e_prof_tctx alone does not prove a live sample: free() leaves it set in a cached object, and
 * jemalloc's own large blocks inherit it from a recycled edata_t. The values 0 and 1 mean that the
 * object is not sampled. */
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

/* Sums the objects from index `first` on by their record. The caller frees the array. */
static struct counters *sum_by_record(const struct prof_tables *tables, const object_vec *objects,
                                      size_t first)
{
    struct counters *sums = alloc_zeroed(tables->records.len, sizeof *sums);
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

void objects_collect(const struct heap *heap, const struct memory *memory,
                     const struct samples *samples, object_vec *objects, note_vec *notes)
{
    const struct prof_tables *tables = tables_of(samples);
    struct layout layout;
    struct reader reader = jemalloc_extent_reader(heap, memory, &layout);
    struct collection self = {.objects = objects};
    size_t first = objects->len;
    vec_each (record, &tables->records)
        if (record->live.objects)
            *map_at(&self.record_of_tctx, record->tctx) = (uint32_t)(record - tables->records.at);
    vec_append(&self.excluded, tables->hash_tables.at, tables->hash_tables.len);
    arenas_each(reader, heap->scope->target,
                &(struct arena_visitor){
                    .caches = {.cached = exclude_cached, .stacks = exclude_own, .context = &self}});
    sort_unique(&self.excluded);
    extents_each(reader, collect, &self);
    map_free(&self.record_of_tctx);
    vec_free(&self.excluded);

    AUTO_FREE struct counters *sums = sum_by_record(tables, objects, first);
    uint64_t missing = 0, extra = 0;
    for (size_t i = 0; i < tables->records.len; i++) {
        struct counters counted = tables->records.at[i].live;
        if (sums[i].objects > counted.objects)
            extra += sums[i].objects - counted.objects;
        else if (!agree(sums[i], counted))
            missing += MAX(counted.objects - sums[i].objects, 1);
    }
    if (missing || extra)
        notes_add(
            notes, NOTE_OBJECTS_DISAGREE,
            "the list disagrees with the profiler's counters: %s objects are missing from it, "
            "and %s in it may have been freed; a thread was in malloc or free, or the heap is "
            "damaged",
            human_count((double)missing).text, human_count((double)extra).text);
}

void objects_weigh(const struct heap *heap, const struct memory *memory, struct prof_tables *tables)
{
    AUTO_VEC object_vec objects = {0};
    CLEANUP(notes_free) note_vec ignored = {0};
    objects_collect(heap, memory, &tables->samples, &objects, &ignored);
    AUTO_FREE struct counters *sums = sum_by_record(tables, &objects, 0);
    size_t count = tables->records.len;
    memset(vec_extend(&tables->weights, count), 0, count * sizeof *tables->weights.at);
    vec_each (object, &objects) {
        if (!agree(sums[object->record], tables->records.at[object->record].live))
            continue;
        double weight = 1 / sampling_chance((double)object->usable, (double)tables->samples.period);
        tables->weights.at[object->record].objects += weight;
        tables->weights.at[object->record].bytes += weight * (double)object->usable;
    }
}
