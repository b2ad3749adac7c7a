#include "heap/jemalloc/pages/address.h"

#include "heap/jemalloc/jemalloc.h"
#include "heap/jemalloc/pages/arenas.h"

struct place_search {
    struct reader reader;
    uint64_t address;
    struct place place;
};

static void check_extent(void *context, const struct extent *extent)
{
    struct place_search *search = context;
    if (!range_has(extent->pages, search->address))
        return;
    search->place = (struct place){PLACE_FREE, extent->pages, extent->arena, false};
    if (extent->state != EXTENT_ACTIVE || search->address < extent->address)
        return;
    uint64_t region = (search->address - extent->address) / extent->usable;
    if (region >= extent->regions)
        return;
    uint64_t start = extent->address + region * extent->usable;
    search->place.range = (struct range){start, start + extent->usable};
    if (!extent->is_slab || !extent_region_is_free(search->reader, extent, region))
        search->place.kind = PLACE_OBJECT;
}

static void check_cached(void *context, uint64_t size, uint64_t address)
{
    (void)size;
    struct place *place = &((struct place_search *)context)->place;
    if (place->kind == PLACE_OBJECT && place->range.start == address)
        place->kind = PLACE_CACHE;
}

static void check_block(void *context, struct range pages)
{
    struct place_search *search = context;
    if (range_has(pages, search->address))
        search->place = (struct place){.kind = PLACE_METADATA, .range = pages};
}

struct place address_find(const struct heap *heap, const struct memory *memory, uint64_t address)
{
    struct layout layout;
    struct place_search search = {.reader = jemalloc_extent_reader(heap, memory, &layout),
                                  .address = address};
    struct extent_losses losses = extents_each(search.reader, check_extent, &search);
    struct arenas_read read = arenas_each(
        search.reader, heap->scope->target,
        &(struct arena_visitor){.block = check_block,
                                .caches = {.cached = check_cached, .context = &search}});
    search.place.is_doubtful =
        !read.arenas || !read.caches ||
        (search.place.kind == PLACE_OUTSIDE && (losses.extents || losses.map_is_unreadable));
    return search.place;
}
