/* The caches of threads, which both tcmallocs keep on one list. */
#pragma once

#include "heap/tcmalloc/tcmalloc.h"

/* Sets the heap's `cache_roots`. */
void thread_caches_find(struct tcmalloc *self, struct range variables);

/* Returns a new vector of the addresses of all caches. */
u64_vec thread_caches_list(const struct tcmalloc *self, const struct memory *memory);

/* Marks the objects in those caches. */
void thread_caches_mark(const struct tcmalloc *self, const u64_vec *caches, struct slab_map *map);
