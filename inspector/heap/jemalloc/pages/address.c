#include "heap/jemalloc/pages/address.h"

#include "heap/jemalloc/pages/arenas.h"

struct place_search {
    const struct extent_reader *pages;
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
    if (!extent->is_slab || !extent_region_is_free(search->pages, extent, region))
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
    struct extent_reader pages;
    extent_reader_open(&pages, heap, memory);
    struct place_search search = {.pages = &pages, .address = address};
    struct extent_losses losses = extents_each(&pages, check_extent, &search);
    bool has_arenas = arenas_each(
        &pages,
        &(struct arena_visitor){.block = check_block, .cached = check_cached, .context = &search});
    search.place.is_doubtful = !has_arenas || (search.place.kind == PLACE_OUTSIDE &&
                                               (losses.extents || losses.map_is_unreadable));
    return search.place;
}
