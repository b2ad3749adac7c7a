#include "heap/jemalloc/pages/count.h"

#include "base/sort.h"
#include "heap/jemalloc/jemalloc.h"
#include "heap/jemalloc/pages/reconcile.h"

struct counting {
    struct census *census;
    struct reader reader;
    struct ledger *ledger;
    u64_vec cached;
    size_t cached_in_extents;
};

static void count_arena(void *context, const struct arena *arena)
{
    struct counting *self = context;
    struct usage *usage = census_cell(self->census, arena->index, 0);
    usage->metadata += arena->metadata;
    usage->bytes[USE_METADATA] += arena->metadata - arena->internal;
    ledger_add_arena(self->ledger, arena);
}

static void count_block(void *context, struct range pages)
{
    struct counting *self = context;
    census_claim(self->census, pages);
    vec_push(&self->ledger->blocks, pages);
}

static void note_cached(void *context, uint64_t size, uint64_t address)
{
    (void)size;
    vec_push(&((struct counting *)context)->cached, address);
}

/* A thread that flushes its cache frees the objects first, and forgets them afterwards. */
static uint64_t count_cached(struct counting *self, const struct extent *extent)
{
    uint64_t cached = 0;
    for (size_t i = lower_bound(self->cached.at, self->cached.len, extent->pages.start);
         i < self->cached.len && self->cached.at[i] < extent->pages.end; i++) {
        self->cached_in_extents++;
        if (extent->state != EXTENT_ACTIVE || self->cached.at[i] < extent->address)
            continue;
        uint64_t region = (self->cached.at[i] - extent->address) / extent->usable;
        cached += region < extent->regions &&
                  !(extent->is_slab && extent_region_is_free(self->reader, extent, region));
    }
    return MIN(cached, extent->used);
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
    census_claim(census, extent->pages);
    ledger_add_extent(self->ledger, extent);
    if (extent->state < EXTENT_RETAINED)
        census_offer_extent(census, (struct census_extent){extent->address, extent_size(extent),
                                                           extent->arena, kind_of(extent)});
    /* A cache can hold objects of any arena, so each is charged where its extent is. */
    uint64_t cached = count_cached(self, extent);
    if (extent->state != EXTENT_ACTIVE) {
        census_cell(census, extent->arena, 0)->bytes[idle_uses[extent->state]] +=
            extent_size(extent);
        return;
    }
    struct usage *usage =
        census_cell(census, extent->arena, self->reader.layout->classes.size[extent->size_class]);
    usage->live_objects += extent->used - cached;
    usage->cached_objects += cached;
    usage->bytes[USE_LIVE] += (extent->used - cached) * extent->usable;
    usage->bytes[USE_CACHED] += cached * extent->usable;
    usage->bytes[extent->is_slab ? USE_SLAB_WASTE : USE_PADDING] +=
        extent_size(extent) - extent->used * extent->usable;
    usage->allocated += extent_counted_bytes(self->reader.layout, extent);
    usage->slabs += extent->is_slab;
    usage->regions += extent->is_slab ? extent->regions : 0;
}

void census_count(const struct heap *heap, const struct memory *memory, struct census *census)
{
    struct layout layout;
    struct reader reader = jemalloc_extent_reader(heap, memory, &layout);
    CLEANUP(ledger_close) struct ledger *ledger = ledger_open(reader, heap->scope->target);
    struct counting self = {.census = census, .reader = reader, .ledger = ledger};
    census->cures[USE_DIRTY] =
        "background_thread:true or a lower dirty_decay_ms returns them sooner";
    census->cures[USE_CACHED] = "fewer threads or a lower tcache_max hold less";
    ledger->read =
        arenas_each(reader, heap->scope->target,
                    &(struct arena_visitor){count_arena, count_block, {note_cached, NULL, &self}});
    sort_unique(&self.cached);
    ledger->losses = extents_each(reader, count_extent, &self);
    ledger->stray_cached = self.cached.len - MIN(self.cached_in_extents, self.cached.len);
    ledger_reconcile(ledger, &census->notes, &census->shortfall);
    vec_free(&self.cached);
}

void census_prefetch(const struct heap *heap, const struct memory *memory)
{
    struct reader reader = jemalloc_reader(heap, memory);
    arenas_each(reader, heap->scope->target, &(struct arena_visitor){0});
    extents_prefetch(reader);
}
