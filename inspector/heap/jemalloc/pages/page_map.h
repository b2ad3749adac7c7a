/* The page map is jemalloc's rtree: a radix tree of two or three levels that leads from a page to
 * the edata_t of its extent. */
#pragma once

#include "base/map.h"
#include "heap/jemalloc/layout/layout.h"

enum { MAX_LEVELS = 3 };

/* The geometry of an rtree. Level 0 is the root. */
struct levels {
    unsigned count;
    unsigned bits[MAX_LEVELS];  /* how many bits of an address index each level */
    unsigned shift[MAX_LEVELS]; /* the lowest of those bits */
    unsigned entry_bytes;       /* in a leaf: 8, or 16 if a pointer leaves no room for the class */
};

/* Returns the geometry that jemalloc chooses for the map's page size and address width. */
struct levels page_map_levels(struct page_map map);

/* Returns the addresses that the root's array of pointers takes. */
struct range page_map_root(struct page_map map);

/* Extracts the address of the edata_t from the first word of a leaf's entry. It is 0 if the entry
 * is empty. */
uint64_t page_map_record(struct page_map map, uint64_t entry);

/* Returns the address of the edata_t that the page of `address` maps to, or 0. The inner pages of
 * an extent that is not a slab map to nothing. */
uint64_t page_map_find(const struct memory *memory, struct page_map map, uint64_t address);

/* Returns the first edata_t that a page from `address` on maps to, or 0. That is the extent around
 * `address` if there is one, and otherwise the next extent. */
uint64_t page_map_find_next(const struct memory *memory, struct page_map map, uint64_t address);

/* Consecutive used entries that name one edata_t. A slab has an entry for each of its pages; any
 * other extent has entries only for its first and its last page. */
struct run {
    uint64_t record, first_page, last_page;
};

/* Passes the runs to `take` in address order, until it returns false. This allocates nothing.
 * Returns false if the map has no root, if part of it is unreadable, or if it has too many nodes to
 * be real. */
bool page_map_each_run(const struct memory *memory, struct page_map map,
                       bool (*take)(void *context, struct run run), void *context);

/* Adds the address of each readable leaf to the set `leaves`. */
void page_map_list_leaves(const struct memory *memory, struct page_map map, struct map *leaves);
