/* What the page map does not say: jemalloc's metadata, and the freed objects in thread caches. */
#pragma once

#include "heap/jemalloc/pages/extents.h"

enum { MOST_ARENAS = 4095 };

/* Each callback may be null. */
struct arena_visitor {
    /* `metadata` as stats.metadata counts it; `internal` is the part of it inside extents. */
    void (*arena)(void *context, unsigned index, uint64_t metadata, uint64_t internal);
    void (*block)(void *context, struct range pages); /* mapped for metadata */
    void (*cached)(void *context, uint64_t size, uint64_t address);
    void (*own)(void *context, uint64_t address); /* inside an object of jemalloc's own */
    void *context;
};

/* False if the arenas are not known, or some could not be read. It allocates nothing. */
bool arenas_each(const struct extent_reader *pages, const struct arena_visitor *visitor);

/* An arena lies in one of the blocks of its own base. */
bool arena_recognize(struct reader reader, uint64_t address);
