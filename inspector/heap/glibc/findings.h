/* What goes wrong with glibc's malloc in particular, and what cures it. */
#pragma once

#include "heap/census.h"
#include "heap/glibc/walk.h"

/* The free bytes of one arena, without the pages that are known not to be in memory. */
struct idle {
    uint64_t top;    /* In the top chunk. */
    uint64_t pinned; /* In free chunks below the top. The next three are parts of this. */
    uint64_t in_whole_pages, in_fast_bins, in_large_chunks;
};
typedef VEC(struct idle) idle_vec;

/* Adds the findings to a census that has been added up. `idle` lies beside the walk's arenas. */
void glibc_findings_add(struct census *census, const struct walk *walk, const idle_vec *idle);
