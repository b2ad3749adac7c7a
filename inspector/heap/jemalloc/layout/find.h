/* Finds each jemalloc in a target. */
#pragma once

#include "heap/jemalloc/jemalloc.h"
#include "heap/jemalloc/layout/search.h"

typedef VEC(struct jemalloc) jemalloc_vec;

/* Their heaps have no allocator yet. */
void jemalloc_find(const struct heap_scope *scope, jemalloc_vec *found);

/* The last step, for a module whose candidates are known and that has no names. `is_known` says
 * that it holds a jemalloc for sure. */
void jemalloc_find_by_shape(const struct search *search, bool is_known, jemalloc_vec *found);
