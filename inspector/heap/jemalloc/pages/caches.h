/* Reads jemalloc's tcaches. A tcache holds objects that the program has freed, but that their slabs
 * or extents still count as used. The functions here allocate nothing. */
#pragma once

#include "heap/jemalloc/layout/layout.h"
#include "target/target.h"

/* Each callback may be null, and may be given an address twice. */
struct cache_visitor {
    /* Receives each cached object, with its usable size. */
    void (*cached)(void *context, uint64_t size, uint64_t address);
    /* Receives an address inside the object in which a tcache keeps its pointers. */
    void (*stacks)(void *context, uint64_t address);
    void *context;
    /* Receives the same objects as `cached`, each with the address of the pointer to it. */
    void (*listed)(void *context, uint64_t place, uint64_t size, uint64_t address);
};

/* Returns whether a cache_bin_array_descriptor_t, a member of an arena's ring of tcaches, is at
 * `descriptor`. */
bool cache_recognize(struct reader reader, uint64_t descriptor);

/* Visits the ring that starts at the descriptor `first`. Each further tcache takes one from
 * `*budget`, which bounds all rings together. Returns false if the ring is broken or a tcache
 * cannot be read. */
bool caches_each_listed(struct reader reader, uint64_t first, size_t *budget,
                        const struct cache_visitor *visitor);

/* Visits the tcaches that are found in the threads' TLS. This serves builds without statistics,
 * which keep no rings. Returns false if a tcache cannot be read, or a core lacks a thread's TLS. */
bool caches_each_in_threads(struct reader reader, const struct target *target,
                            const struct cache_visitor *visitor);

/* Visits the tcaches of the threads that vanished in a fork. The child still has them, but in no
 * ring. Returns false if one cannot be read. */
bool caches_each_vanished(struct reader reader, const struct target *target,
                          const struct cache_visitor *visitor);
