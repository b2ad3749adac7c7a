/* A page map of two levels, which leads from an address to the descriptor of its run of pages. */
#pragma once

#include "heap/heap.h"

struct radix_map {
    uint64_t root; /* The address of the array of pointers to leaves. */
    unsigned page_shift, leaf_bits;
    unsigned leaf_offset; /* Where a leaf's array of pointers starts. */
};

/* An entry that is not null. */
struct radix_entry {
    uint64_t page; /* The address of the page that it stands for. */
    uint64_t descriptor;
    uint64_t leaf;
};

/* Calls `visit` for the entries of the target's writable memory, in address order. `visit` returns
 * an address below which no further entry is wanted, or 0 for just the next. Returns false if a
 * part of the map could not be read. */
bool radix_map_each(struct radix_map map, const struct heap_scope *scope,
                    const struct memory *memory,
                    uint64_t (*visit)(void *context, struct radix_entry entry), void *context);

/* Searches a module's variables for the root of a map in which the page of this number has this
 * descriptor. Sets `root`, and returns true, if there is one. */
bool radix_map_find_root(struct radix_map *map, const struct heap_scope *scope,
                         struct range variables, uint64_t page_number, uint64_t descriptor);
