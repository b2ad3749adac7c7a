/* mimalloc cuts memory into slices, and makes pages of one or more. A page has blocks of one size.
 * In 2.x the pages' descriptors lie at the start of a segment. In 3.x a page map leads to them. */
#pragma once

#include "heap/radix_map.h"
#include "heap/slabs.h"

enum { SLICE_SHIFT = 16, SLICE_BYTES = 1 << SLICE_SHIFT, MAX_ARENA_ROOTS = 4, MAX_ARENAS = 256 };

/* Where a descriptor says that the page's first block is. */
enum first_block {
    FIRST_BY_RULE, /* It does not. That follows from the size of a block. */
    FIRST_BY_ADDRESS,
    FIRST_BY_WORDS, /* It has 32 bits, which count words from the descriptor. */
    FIRST_BY_BYTES,
};

/* The offsets in a page's descriptor. */
struct page_layout {
    const char *releases;
    uint8_t bytes; /* Its size; in 3.x, as much as is read. */
    uint8_t capacity, free, local_free, thread_free, block_size, first, heap, thread;
    enum first_block first_is;
};

/* What any layout says. The blocks up to `capacity` have been handed out, or put on a list. */
struct page {
    uint64_t first, block_size, capacity, reserved;
    uint64_t free, local_free, thread_free, heap;
    uint64_t thread; /* In 3.x: the ID of its thread, with flags in the low bits. */
};

struct mimalloc {
    struct heap heap;
    const struct page_layout *layout; /* Null if no layout fits. */
    unsigned major;
    uint64_t arena_roots[MAX_ARENA_ROOTS]; /* Variables that point at an arena's record. */

    /* For 2.x. */
    uint64_t cookie; /* What each segment has, XORed with its own address. */
    unsigned cookie_offset, slices_offset;
    unsigned rule; /* For FIRST_BY_RULE. */

    /* For 3.x. */
    struct radix_map page_map;
    bool keeps_stale_entries; /* 3.0.1 leaves a freed page in the map. */
};

bool page_read(const struct page_layout *layout, const struct memory *memory, uint64_t descriptor,
               struct page *page);

/* Whether the heads of the page's lists are blocks of it. A wrong layout seldom passes this. */
bool page_is_sound(struct page page);

/* The slab for a page. `pages` is the range that it may lie in. The part that has never been used
 * is left out, and so counts among the free pages. */
struct slab page_slab(struct page page, struct range pages, uint64_t descriptor);

/* Marks the free blocks of each slab of a settled map. */
void pages_mark_free(const struct page_layout *layout, struct slab_map *map);

/* Each of these fills in the heap, and returns true, if the process has memory of that major
 * release from the mimalloc whose variables these are. */
bool segments_find(struct mimalloc *self, struct range variables);
bool mapped_pages_find(struct mimalloc *self, struct range variables);

void segments_walk(const struct mimalloc *self, struct slab_map *map);
void mapped_pages_walk(const struct mimalloc *self, struct slab_map *map);

/* Sets the heap's `arena_roots`. */
void mimalloc_arenas_find(struct mimalloc *self, struct range variables);
/* Adds the address space of the arenas to the map's regions. */
void mimalloc_arenas_claim(const struct mimalloc *self, struct slab_map *map);
