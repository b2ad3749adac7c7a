/* jemalloc's rtree: two levels that lead from a page to the record of its extent. */
#pragma once

#include "heap/jemalloc/layout/layout.h"

enum { ADDRESS_BITS = 48 };

static inline unsigned level_bits(unsigned lg_page)
{
    return (ADDRESS_BITS - lg_page) / 2;
}

static inline uint64_t level_bytes(unsigned lg_page)
{
    return 8ULL << level_bits(lg_page);
}

/* The record that an entry of a leaf names, or 0. */
uint64_t page_map_record(const struct layout *layout, uint64_t entry);

/* Adjacent entries that name one record. A slab fills its pages' entries; any other extent has just
 * its first and its last. */
struct run {
    uint64_t record, first_page, last_page;
};

/* Both go in address order, until the callback returns false, and allocate nothing. They return
 * false if part of the map is unreadable, or if it has more leaves than 16 TiB need. */
bool page_map_each_leaf(struct reader reader,
                        bool (*visit)(void *context, uint64_t leaf, uint64_t first_page),
                        void *context);
bool page_map_each_run(struct reader reader, bool (*take)(void *context, struct run run),
                       void *context);

/* Whether the map has an entry for the page of `address`. */
bool page_map_holds(const struct memory *memory, uint64_t root, unsigned lg_page, uint64_t address);

/* Any pointer to a leaf, such as a stale one in a cache, implies a root. A true root lies inside
 * `data`, and holds nothing but pointers to leaves. */
bool page_map_is_plausible(const struct memory *memory, uint64_t root, unsigned lg_page,
                           struct range data);

/* Where the root of a page map starts, if `slot` is an entry of one that points at `leaf`. */
bool page_map_recognize(const struct memory *memory, uint64_t slot, uint64_t leaf, uint64_t *root,
                        unsigned *lg_page);
