/* The figures of `arenas` that are sums over all heaps. Allocators name their states differently,
 * so the sums go by a few common names, which are jemalloc's. */
#pragma once

#include "output/document.h"
#include "report/memory_summary.h"

enum total {
    TOTAL_LIVE,
    TOTAL_CACHED,
    TOTAL_FRAGMENTS, /* Free memory in pages that also have live objects. */
    TOTAL_PADDING,   /* Headers and padding. */
    TOTAL_DIRTY,     /* Free pages that are kept. */
    TOTAL_MUZZY,     /* Free pages that the kernel may take. */
    TOTAL_RETAINED,
    TOTALS,
};

/* The counts of a part of the process, whichever heaps it has. */
struct process_usage {
    uint64_t bytes[TOTALS];
    uint64_t allocated, active, metadata, live_objects, cached_objects, slabs, slots;
};

struct process_usage process_usage_of(const struct census_terms *terms, const struct usage *usage);

/* Adds the sums, in which each byte of a nested heap counts once, and the lists of size classes,
 * arenas and largest extents of all the heaps that are not nested. */
void arenas_add_totals(struct document *document, const struct memory_summary *summary);

/* Each of these adds a row, to the table of one heap or to that of all. */
void arenas_add_class(struct document_table *table, const struct census_cell *class,
                      struct process_usage usage);
void arenas_add_extent(struct document_table *table, const struct census_extent *extent);
