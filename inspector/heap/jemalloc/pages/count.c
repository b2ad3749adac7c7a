#include "heap/jemalloc/pages/count.h"

#include "base/sort.h"
#include "base/text.h"
#include "heap/jemalloc/jemalloc.h"
#include "heap/jemalloc/pages/reconcile.h"
#include "heap/slab_census.h"

/* Beside the states of jemalloc_terms. */
enum state {
    STATE_CACHED = STATE_LIVE + 1,
    STATE_SLAB_WASTE,
    STATE_PADDING,
    STATE_DIRTY,
    STATE_MUZZY,
    STATE_RETAINED,
    STATE_METADATA,
};

const struct census_terms jemalloc_terms = {
    {{"live", "allocated", "live objects, the allocator's own among them", MEMORY_LIVE, true},
     {"thread_caches", "thread cache", "freed, but kept for the thread", MEMORY_CACHED, true},
     {"slab_waste", "slab waste", "free regions of slabs that are partly used", MEMORY_FREE, true},
     {"padding", "padding", "around large and sampled objects", MEMORY_OVERHEAD, true},
     {"dirty", "dirty", "freed pages that are still resident", MEMORY_FREE, false},
     {"muzzy", "muzzy", "freed pages that the kernel may take", MEMORY_FREE, false},
     {"retained", "retained", "address space only; not resident", MEMORY_UNBACKED, false},
     {"bookkeeping", "metadata", "the allocator's bookkeeping", MEMORY_OVERHEAD, false}},
    .runs = "extents"};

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
    usage->bytes[STATE_METADATA] += arena->metadata - arena->internal;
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
    static const enum state idle_states[] = {[EXTENT_DIRTY] = STATE_DIRTY,
                                             [EXTENT_MUZZY] = STATE_MUZZY,
                                             [EXTENT_RETAINED] = STATE_RETAINED,
                                             [EXTENT_IN_TRANSIT] = STATE_DIRTY};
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
        census_cell(census, extent->arena, 0)->bytes[idle_states[extent->state]] +=
            extent_size(extent);
        return;
    }
    struct usage *usage =
        census_cell(census, extent->arena, self->reader.layout->classes.size[extent->size_class]);
    usage->live_objects += extent->used - cached;
    usage->cached_objects += cached;
    usage->bytes[STATE_LIVE] += (extent->used - cached) * extent->usable;
    usage->bytes[STATE_CACHED] += cached * extent->usable;
    usage->bytes[extent->is_slab ? STATE_SLAB_WASTE : STATE_PADDING] +=
        extent_size(extent) - extent->used * extent->usable;
    usage->allocated += extent_counted_bytes(self->reader.layout, extent);
    usage->slabs += extent->is_slab;
    usage->slots += extent->is_slab ? extent->regions : 0;
}

static void add_idle_memory(struct census *census)
{
    const uint64_t *bytes = census->total.bytes;
    double unreturned = (double)(bytes[STATE_DIRTY] + bytes[STATE_MUZZY]),
           cached = (double)bytes[STATE_CACHED], padding = (double)bytes[STATE_PADDING];
    findings_add(&census->findings,
                 (struct finding){
                     .code = "unreturned_pages",
                     .bytes = unreturned,
                     .sentence = text_format("Freed pages not yet returned to the system take %s.",
                                             human_bytes(unreturned).text),
                     .advice = text_copy("In MALLOC_CONF, background_thread:true or a lower "
                                         "dirty_decay_ms returns them sooner.")});
    findings_add(&census->findings,
                 (struct finding){.code = "thread_caches",
                                  .bytes = cached,
                                  .sentence = text_format("Thread caches hold %s of freed objects.",
                                                          human_bytes(cached).text),
                                  .advice = text_copy("Fewer threads, or a lower tcache_max in "
                                                      "MALLOC_CONF, hold less.")});
    findings_add(&census->findings,
                 (struct finding){
                     .code = "padding",
                     .bytes = padding,
                     .sentence = text_format(
                         "Padding around large and sampled objects takes %s; a large object starts "
                         "part of the way into its first page, and a sampled one has whole pages "
                         "to itself.",
                         human_bytes(padding).text)});
}

void census_count(const struct heap *heap, const struct memory *memory, struct census *census)
{
    struct layout layout;
    struct reader reader = jemalloc_extent_reader(heap, memory, &layout);
    CLEANUP(ledger_close) struct ledger *ledger = ledger_open(reader, heap->scope->target);
    struct counting self = {.census = census, .reader = reader, .ledger = ledger};
    ledger->read =
        arenas_each(reader, heap->scope->target,
                    &(struct arena_visitor){
                        count_arena, count_block, {.cached = note_cached, .context = &self}});
    sort_unique(&self.cached);
    ledger->losses = extents_each(reader, count_extent, &self);
    ledger->stray_cached = self.cached.len - MIN(self.cached_in_extents, self.cached.len);
    ledger_reconcile(ledger, &census->notes, &census->shortfall);
    vec_free(&self.cached);
    census_add_up(census);
    slabs_add_fragmentation(census, STATE_SLAB_WASTE, "slab");
    add_idle_memory(census);
}

void census_prefetch(const struct heap *heap, const struct memory *memory)
{
    struct reader reader = jemalloc_reader(heap, memory);
    arenas_each(reader, heap->scope->target, &(struct arena_visitor){0});
    extents_prefetch(reader);
}
