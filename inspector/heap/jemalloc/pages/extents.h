/* Reads jemalloc's extents, the runs of pages that it manages, from its rtree. The arenas' own
 * lists will not do, because they link neither full slabs nor large extents. The cost grows with
 * the number of extents. */
#pragma once

#include "heap/jemalloc/pages/page_map.h"

/* The first four values are those of jemalloc's extent_state_t, and their order matters.
 * EXTENT_IN_TRANSIT stands for any state that a thread is changing. */
enum extent_state {
    EXTENT_ACTIVE,
    EXTENT_DIRTY,
    EXTENT_MUZZY,
    EXTENT_RETAINED,
    EXTENT_IN_TRANSIT,
    EXTENT_STATES
};

/* Size classes below this many pages are small, and live in slabs. */
enum { PAGES_IN_SMALLEST_LARGE = 4 };

struct extent {
    uint64_t record; /* the address of its edata_t (extent_t before 5.3) */
    struct range pages;
    enum extent_state state;
    unsigned arena, size_class;
    bool is_slab;
    /* The rest is for active extents. */
    uint64_t address;         /* of the object, or of a slab's first region */
    uint64_t usable;          /* bytes in each object */
    uint64_t regions, used;   /* both 1 unless it is a slab */
    uint64_t tctx;            /* e_prof_tctx, which may be stale */
    uint64_t time, requested; /* of a sampled object, in ns and bytes; 0 in releases without them */
};

static inline uint64_t extent_size(const struct extent *extent)
{
    return extent->pages.end - extent->pages.start;
}

/* Decodes the edata_t at `record`. Returns false if it is unreadable or impossible. */
bool extent_read(struct reader reader, uint64_t record, struct extent *extent);

/* Decodes the run's record as extent_read() does. Also returns false unless the extent covers
 * exactly the run's pages. */
bool extent_of_run(struct reader reader, struct run run, struct extent *extent);

/* For an active extent: returns whether a slab's regions fill it exactly, or a single object leaves
 * no more than the padding unused. Most extents fail this under a wrong decoding of e_bits or wrong
 * size classes. */
bool extent_fits_its_class(const struct layout *layout, const struct extent *extent);

struct extent_losses {
    /* The extents whose records are unreadable, or disagree with the rtree or with their class. */
    uint64_t extents, bytes;
    bool map_is_unreadable;
};

typedef void extent_visitor(void *context, const struct extent *extent);

/* Visits each sound extent once, in no useful order, and returns what had to be left out. `extent`
 * is valid only during the call. */
struct extent_losses extents_each(struct reader reader, extent_visitor *visit, void *context);

/* Returns word `index` of a slab's bitmap, in which a set bit is a free region. Bits past the last
 * region are clear, and so is a word that cannot be read. */
uint64_t extent_free_bits(struct reader reader, const struct extent *slab, uint64_t index);

static inline bool extent_region_is_free(struct reader reader, const struct extent *slab,
                                         uint64_t region)
{
    return extent_free_bits(reader, slab, region / 64) >> region % 64 & 1;
}

/* Returns what the extent adds to stats.allocated. That differs from its usable bytes only for a
 * small object that was sampled. */
uint64_t extent_counted_bytes(const struct layout *layout, const struct extent *extent);

/* Asks the memory for the pages that extents_each will read. It allocates nothing. */
void extents_prefetch(struct reader reader);
