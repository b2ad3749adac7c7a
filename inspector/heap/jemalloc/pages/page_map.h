/* jemalloc's rtree: two or three levels that lead from a page to the record of its extent. */
#pragma once

#include "base/map.h"
#include "heap/jemalloc/layout/layout.h"

enum { MAX_LEVELS = 3 };

struct levels {
    unsigned count;
    unsigned bits[MAX_LEVELS];  /* of an address that index each level */
    unsigned shift[MAX_LEVELS]; /* where those start */
    unsigned entry_bytes;       /* of a leaf: 16 where an address leaves no room for the class */
};

struct levels page_map_levels(struct page_map map);
struct range page_map_root(struct page_map map);

/* The record that the first word of a leaf's entry names, or 0. */
uint64_t page_map_record(struct page_map map, uint64_t entry);
/* The record for the page of `address`, or 0. */
uint64_t page_map_find(const struct memory *memory, struct page_map map, uint64_t address);

/* That of the extent around `address`, or else of the next; 0 if there is none. */
uint64_t page_map_find_next(const struct memory *memory, struct page_map map, uint64_t address);

/* Adjacent entries that name one record. A slab fills its pages' entries; any other extent has just
 * its first and its last. */
struct run {
    uint64_t record, first_page, last_page;
};

/* Goes in address order until `take` returns false, and allocates nothing. False if part of the map
 * is unreadable, or if it has more leaves than the limit. */
bool page_map_each_run(const struct memory *memory, struct page_map map,
                       bool (*take)(void *context, struct run run), void *context);

/* Adds the address of each leaf to the set. */
void page_map_list_leaves(const struct memory *memory, struct page_map map, struct map *leaves);
