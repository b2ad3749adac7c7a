/* What the page map does not say: jemalloc's metadata, its own counts of pages, and its caches. */
#pragma once

#include "heap/jemalloc/pages/caches.h"
#include "heap/jemalloc/pages/extents.h"

enum { MAX_ARENAS = 4095 };

struct arena {
    uint64_t address;
    unsigned index;
    uint64_t metadata; /* as stats.metadata counts it */
    uint64_t internal; /* the part of that inside extents */
    /* Its own running counts, in bytes, up to EXTENT_RETAINED; those that the layout lacks are 0.
     */
    uint64_t counted[EXTENT_STATES];
    bool used_hpa;
};

/* Each callback may be null. */
struct arena_visitor {
    void (*arena)(void *context, const struct arena *arena);
    void (*block)(void *context, struct range pages); /* mapped for metadata */
    struct cache_visitor caches;                      /* whose context serves all */
};

struct arenas_read {
    bool arenas, caches; /* each is true if all were */
};

/* It allocates nothing. */
struct arenas_read arenas_each(struct reader reader, const struct target *target,
                               const struct arena_visitor *visitor);

/* An arena lies in the first block of its own base. */
bool arena_recognize(struct reader reader, uint64_t address);
