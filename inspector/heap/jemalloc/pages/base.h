/* jemalloc allocates its own structs from a base (base_t), which is a chain of blocks that are
 * never freed. Each arena has a base, and lies in that base's first block. A block's header is the
 * same in every release and build, which makes it the one sure starting point in a stripped
 * jemalloc. */
#pragma once

#include "base/memory.h"

/* jemalloc aligns blocks to huge pages. MAX_BLOCKS bounds the walk of a damaged chain. */
enum { BLOCK_ALIGNMENT = 2 << 20, MAX_BLOCKS = 1 << 12 };

struct block {
    struct range pages;
    uint64_t next;   /* the next older block; 0 in the first block */
    uint64_t unused; /* bytes that have not been handed out */
};

/* Reads the base_block_t at `address`. Returns false if no possible header is there. */
bool block_read(const struct memory *memory, uint64_t address, struct block *block);

struct base {
    uint64_t address;
    uint64_t list;  /* the address of its pointer to its newest block */
    unsigned arena; /* the index of its arena */
    uint64_t hooks; /* its extent hooks, in jemalloc's module unless the program set its own */
};

/* Finds the base whose first block holds `address` in its first 2 MiB. Returns false if there is
 * none. */
bool base_around(const struct memory *memory, uint64_t address, struct base *base);

/* Calls `visit`, which may be null, for each block from `newest` back to the first. Returns false
 * if the chain is broken. */
bool blocks_each(const struct memory *memory, uint64_t newest,
                 void (*visit)(void *context, const struct block *block), void *context);
