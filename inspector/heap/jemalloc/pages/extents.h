/* Every run of pages that jemalloc manages, from its page map. The arenas' own lists will not do:
 * they link neither full slabs nor large extents. The cost follows the number of extents. */
#pragma once

#include "heap/jemalloc/pages/page_map.h"

enum extent_state {
    EXTENT_ACTIVE,
    EXTENT_DIRTY,
    EXTENT_MUZZY,
    EXTENT_RETAINED,
    EXTENT_IN_TRANSIT,
    EXTENT_STATES
};
enum { PAGES_IN_SMALLEST_LARGE = 4 };

struct extent {
    uint64_t record;
    struct range pages;
    enum extent_state state;
    unsigned arena, size_class;
    bool is_slab;
    /* The rest is for active extents. */
    uint64_t address;       /* of the object, or of a slab's first region */
    uint64_t usable;        /* bytes in each object */
    uint64_t regions, used; /* both 1 unless it is a slab */
    uint64_t tctx;          /* may be stale */
    uint64_t time, requested;
};

static inline uint64_t extent_size(const struct extent *extent)
{
    return extent->pages.end - extent->pages.start;
}

/* False if the record is unreadable or impossible. */
bool extent_read(struct reader reader, uint64_t record, struct extent *extent);
/* The same, and it must be the extent that the run describes. */
bool extent_of_run(struct reader reader, struct run run, struct extent *extent);

/* For an active extent: whether its regions fill it, or its object leaves no more than the padding.
 * Under a wrong reading of the bits or of the size classes, most extents fail this. */
bool extent_fits_its_class(const struct layout *layout, const struct extent *extent);

struct extent_losses {
    uint64_t extents,
        bytes; /* whose records are unreadable, or disagree with the map or their class */
    bool map_is_unreadable;
};

typedef void extent_visitor(void *context, const struct extent *extent);

/* Visits each extent once, in no useful order. */
struct extent_losses extents_each(struct reader reader, extent_visitor *visit, void *context);

/* Word `index` of a slab's bitmap, in which a set bit is a free region. Bits past the last region
 * are clear. */
uint64_t extent_free_bits(struct reader reader, const struct extent *slab, uint64_t index);

static inline bool extent_region_is_free(struct reader reader, const struct extent *slab,
                                         uint64_t region)
{
    return extent_free_bits(reader, slab, region / 64) >> region % 64 & 1;
}

/* What the extent adds to stats.allocated, which differs from its usable bytes only for a small
 * object that was sampled. */
uint64_t extent_counted_bytes(const struct layout *layout, const struct extent *extent);

/* Asks the memory for the pages that extents_each will read. It allocates nothing. */
void extents_prefetch(struct reader reader);
