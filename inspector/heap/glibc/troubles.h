/* What goes wrong with glibc's malloc in particular, and what cures it. */
#pragma once

#include "heap/census.h"
#include "heap/glibc/walk.h"

/* An arena's free bytes, without the pages that are known not to be in memory. */
struct idle {
    uint64_t top, pinned;
    uint64_t in_whole_pages, in_fast_bins, in_large_chunks; /* of the pinned */
};
typedef VEC(struct idle) idle_vec;

void troubles_add(struct census *census, const struct walk *walk, const idle_vec *idle);
