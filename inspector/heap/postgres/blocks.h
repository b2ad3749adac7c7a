/* The blocks of one of PostgreSQL's memory contexts, in releases 15 to 18. Each block is an object
 * of malloc's, and the context itself lies at the start of the first. */
#pragma once

#include "base/memory.h"

/* MemoryContextData, with which every kind of context starts. */
struct context {
    uint32_t tag, flags;
    uint64_t allocated, methods, parent, first_child, previous, next, name, identifier, callbacks;
};

/* What differs between releases. */
struct context_layout {
    uint32_t set_tag;     /* That of an AllocSet. The other kinds follow it. */
    unsigned header_size; /* Of a chunk: 16 in release 15, and 8 later. */
    unsigned kind_bits;   /* In a header of one word: 3 in release 16, and 4 later. */
};

/* The figures of pg_backend_memory_contexts, and more. */
struct context_usage {
    uint64_t bytes, blocks, free_bytes, free_chunks;
    uint64_t unused_bytes; /* The part of `free_bytes` that is the ends of blocks. */
};

struct block_visitor {
    /* `chunks` has the chunks of an AllocSet's block, and is empty for other kinds. The block's
     * range is empty but for its start if its size is not known. */
    void (*block)(void *context, struct range block, struct range chunks);
    /* Optional. It is told of each size of chunk that an AllocSet has on its free lists. */
    void (*free_chunks)(void *context, uint64_t size, uint64_t count);
    void *context;
};

/* Visits the blocks of the context at `address`. `*budget` is how many more links may be followed,
 * so that damaged lists cost a bounded time in all. Returns false if a list is broken. */
bool context_each_block(struct context_layout layout, const struct memory *memory, uint64_t address,
                        const struct block_visitor *visitor, uint64_t *budget,
                        struct context_usage *usage);

/* Calls `visit`, which may be null, with the size of each chunk in the `chunks` of a block, live or
 * not. Returns false unless their headers fill the range exactly. */
bool block_each_chunk(struct context_layout layout, const struct memory *memory,
                      struct range chunks, void (*visit)(void *context, uint64_t size),
                      void *context);
