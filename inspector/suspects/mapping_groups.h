/* Accounts for the memory outside the heaps: it puts like mappings into groups, and looks into
 * those that have much of the process's memory. */
#pragma once

#include "graph/graph.h"
#include "suspects/suspects_data.h"

struct mapping_source {
    struct image image;
    const range_vec *heap_pages; /* Merged. */
    const struct graph *graph; /* Null if there is none; mappings then get no holder in the heap. */
    bool shows_contents;
    bool has_unread_heap; /* Anonymous memory may be an allocator's, and its patterns are that
                             one's. */
};

/* Sets the suspects' `process_bytes` and `mappings`. */
void mapping_groups_find(const struct mapping_source *source, struct suspects *suspects);
