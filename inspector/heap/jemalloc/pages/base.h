/* jemalloc takes its own structs from a "base": a chain of blocks that are never freed. Each arena
 * has one, and lies in its first block. A block describes itself in the same way in every release
 * and build, which makes it the one sure footing in a stripped jemalloc. */
#pragma once

#include "base/memory.h"

enum { BLOCK_ALIGNMENT = 2 << 20, MAX_BLOCKS = 1 << 12 };

struct block {
    struct range pages;
    uint64_t next; /* an older one; 0 in the first */
    uint64_t unused;
};

bool block_read(const struct memory *memory, uint64_t address, struct block *block);

struct base {
    uint64_t address;
    uint64_t list; /* the address of its pointer to its newest block */
    unsigned arena;
    uint64_t hooks; /* a table of functions, in jemalloc's module unless the program set its own */
};

/* The base in whose first block `address` lies. */
bool base_around(const struct memory *memory, uint64_t address, struct base *base);

/* Calls `visit`, which may be null, for each block of the chain. False if that is broken. */
bool blocks_each(const struct memory *memory, uint64_t newest,
                 void (*visit)(void *context, const struct block *block), void *context);
