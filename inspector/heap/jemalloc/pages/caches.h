/* Thread caches, which hold objects that the program has freed and the slabs still count as used.
 */
#pragma once

#include "heap/jemalloc/layout/layout.h"
#include "target/target.h"

/* Each callback may be null, and may be given an address twice. */
struct cache_visitor {
    void (*cached)(void *context, uint64_t size, uint64_t address);
    void (*stacks)(void *context,
                   uint64_t address); /* inside the object that holds a cache's pointers */
    void *context;
};

/* Whether a descriptor in an arena's ring of caches is here. */
bool cache_recognize(struct reader reader, uint64_t descriptor);

/* These allocate nothing, and return false if a cache could not be read. `budget` bounds the caches
 * of all rings together. */
bool caches_each_listed(struct reader reader, uint64_t first, size_t *budget,
                        const struct cache_visitor *visitor);
/* A build without statistics keeps no rings, but each cache lies in its thread's TLS. */
bool caches_each_in_threads(struct reader reader, const struct target *target,
                            const struct cache_visitor *visitor);
/* The child of a fork has the caches of its parent's other threads, and has them in no ring. */
bool caches_each_vanished(struct reader reader, const struct target *target,
                          const struct cache_visitor *visitor);
