#include "heap/jemalloc/pages/count.h"

#include "base/sort.h"
#include "base/text.h"
#include "heap/jemalloc/pages/arenas.h"

struct counting {
    struct census *census;
    const struct extent_reader *pages;
    u64_vec cached;
};

static void count_arena(void *context, unsigned index, uint64_t metadata, uint64_t internal)
{
    struct usage *usage = census_cell(((struct counting *)context)->census, index, 0);
    usage->metadata += metadata;
    usage->bytes[USE_METADATA] += metadata - internal;
}

static void note_cached(void *context, uint64_t size, uint64_t address)
{
    (void)size;
    vec_push(&((struct counting *)context)->cached, address);
}

static uint64_t size_of(const struct extent *extent)
{
    return extent->pages.end - extent->pages.start;
}

static void claim_pages(void *context, struct range pages)
{
    census_claim(((struct counting *)context)->census, pages);
}

static const char *kind_of(const struct extent *extent)
{
    if (extent->state == EXTENT_ACTIVE)
        return extent->is_slab ? "slab" : "object";
    return extent->state == EXTENT_MUZZY ? "muzzy" : "dirty";
}

static void count_extent(void *context, const struct extent *extent)
{
    static const enum use idle_uses[] = {[EXTENT_DIRTY] = USE_DIRTY,
                                         [EXTENT_MUZZY] = USE_MUZZY,
                                         [EXTENT_RETAINED] = USE_RETAINED,
                                         [EXTENT_IN_TRANSIT] = USE_DIRTY};
    struct counting *self = context;
    struct census *census = self->census;
    census->extents++;
    claim_pages(self, extent->pages);
    if (extent->state < EXTENT_RETAINED)
        census_offer_extent(census, (struct census_extent){extent->address, size_of(extent),
                                                           extent->arena, kind_of(extent)});
    if (extent->state != EXTENT_ACTIVE) {
        census_cell(census, extent->arena, 0)->bytes[idle_uses[extent->state]] += size_of(extent);
        return;
    }
    /* A cache can hold objects of any arena, so each is charged where its extent is. */
    size_t first = lower_bound(self->cached.at, self->cached.len, extent->pages.start), end = first;
    while (end < self->cached.len && self->cached.at[end] < extent->pages.end)
        end++;
    uint64_t cached = MIN(end - first, extent->used);
    struct usage *usage =
        census_cell(census, extent->arena, self->pages->class_size[extent->size_class]);
    usage->live_objects += extent->used - cached;
    usage->cached_objects += cached;
    usage->bytes[USE_LIVE] += (extent->used - cached) * extent->usable;
    usage->bytes[USE_CACHED] += cached * extent->usable;
    usage->bytes[extent->is_slab ? USE_SLAB_WASTE : USE_PADDING] +=
        size_of(extent) - extent->used * extent->usable;
    usage->allocated += extent_counted_bytes(self->pages, extent);
    usage->slabs += extent->is_slab;
    usage->regions += extent->is_slab ? extent->regions : 0;
}

void census_count(const struct heap *heap, const struct memory *memory, struct census *census)
{
    struct extent_reader pages;
    extent_reader_open(&pages, heap, memory);
    census->cures[USE_DIRTY] =
        "background_thread:true or a lower dirty_decay_ms returns them sooner";
    census->cures[USE_CACHED] = "fewer threads or a lower tcache_max hold less";
    struct counting self = {.census = census, .pages = &pages};
    struct arena_visitor visitor = {count_arena, claim_pages, note_cached, NULL, &self};
    if (!arenas_each(&pages, &visitor))
        notes_add(
            &census->notes, NOTE_ARENAS_UNREADABLE,
            "jemalloc's arenas could not all be read, so some metadata is missing and objects in "
            "thread caches count as live; if this jemalloc is stripped, pass its debug file with "
            "--debug-dir");
    sort_unique(&self.cached);
    struct extent_losses losses = extents_each(&pages, count_extent, &self);
    if (losses.extents)
        notes_add(&census->notes, NOTE_EXTENTS_LOST,
                  "%s extents (about %s) are left out: their records are missing, damaged or in "
                  "mid-update",
                  human_count((double)losses.extents).text, human_bytes((double)losses.bytes).text);
    if (losses.map_is_unreadable)
        notes_add(&census->notes, NOTE_EXTENTS_LOST,
                  "part of jemalloc's page map cannot be read, so an unknown amount of memory is "
                  "left out");
    vec_free(&self.cached);
}

void census_prefetch(const struct heap *heap, const struct memory *memory)
{
    struct extent_reader pages;
    extent_reader_open(&pages, heap, memory);
    arenas_each(&pages, &(struct arena_visitor){0});
    extents_prefetch(&pages);
}

static void ignore_extent(void *context, const struct extent *extent)
{
    (void)context;
    (void)extent;
}

bool census_is_consistent(const struct heap *heap, const struct memory *memory)
{
    struct extent_reader pages;
    extent_reader_open(&pages, heap, memory);
    return !extents_each(&pages, ignore_extent, NULL).extents;
}
