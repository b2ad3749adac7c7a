/* Reads from the arenas what the rtree does not say: jemalloc's metadata, its own counts of pages,
 * and its tcaches. */
#pragma once

#include "heap/jemalloc/pages/caches.h"
#include "heap/jemalloc/pages/extents.h"

/* The length of jemalloc's array `arenas`, MALLOCX_ARENA_LIMIT. */
enum { MAX_ARENAS = 4095 };

struct arena {
    uint64_t address;
    unsigned index;
    uint64_t metadata; /* in bytes, as stats.metadata counts it */
    uint64_t internal; /* the part of `metadata` that lies in ordinary extents */
    /* The arena's own counts of bytes in each state, up to EXTENT_RETAINED. A count that the layout
     * lacks is 0. */
    uint64_t counted[EXTENT_STATES];
    bool used_hpa; /* it has used the huge-page allocator */
};

/* Each callback may be null. */
struct arena_visitor {
    void (*arena)(void *context, const struct arena *arena);
    void (*block)(void *context, struct range pages); /* a base's block of metadata */
    struct cache_visitor caches;                      /* its context goes to all callbacks */
};

struct arenas_read {
    bool arenas, caches; /* whether all the arenas, and all the tcaches, could be read */
};

/* Visits each arena, its blocks and its tcaches. What cannot be read is skipped, and the result
 * says so. This allocates nothing. */
struct arenas_read arenas_each(struct reader reader, const struct target *target,
                               const struct arena_visitor *visitor);

/* Returns whether an arena is at `address`. An arena lies in the first block of its own base. */
bool arena_recognize(struct reader reader, uint64_t address);
