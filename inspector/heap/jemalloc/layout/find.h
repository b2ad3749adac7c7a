/* Finds each jemalloc in a target: by its symbols or DWARF where the module has them, and otherwise
 * by the shape of its globals. */
#pragma once

#include "heap/jemalloc/jemalloc.h"
#include "heap/jemalloc/layout/search.h"

typedef VEC(struct jemalloc) jemalloc_vec;

/* Appends each jemalloc of the scope's modules to `found`. The caller must still set each
 * `heap.allocator`. A jemalloc that is damaged or has an unknown layout is listed too, and its
 * `heap.profiling` and `heap.has_census` say so. */
void jemalloc_find(const struct heap_scope *scope, jemalloc_vec *found);

/* Appends the jemallocs of a module that has no symbols for them. `search->candidates` must have
 * been scanned. With `is_known`, the module is certain to hold a jemalloc, so one is appended even
 * if nothing fits. */
void jemalloc_find_by_shape(const struct search *search, bool is_known, jemalloc_vec *found);
