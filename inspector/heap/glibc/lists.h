/* The lists of freed chunks. Those in thread caches and fast bins look used to a walk. */
#pragma once

#include "heap/glibc/walk.h"

/* Fills the walk's `cached`, `caches` and `fast`. */
void lists_read(struct walk *walk);

/* Holds an arena's bins against the free chunks that the walk met in it. */
void lists_check_bins(struct walk *walk, const struct arena *arena);

/* Whether a thread's cache is a chunk of this size in some release. */
bool lists_may_be_cache(uint64_t size);
