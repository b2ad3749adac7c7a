/* Describes one block of the heap, live or freed: what it is, and what points to it. */
#pragma once

#include "death/dying_stack.h"
#include "graph/origins.h"
#include "graph/word_search.h"

struct block_source {
    const struct paths *paths;
    struct origins *origins;
    const heap_vec *heaps;
    const struct dying_stack *stack; /* whose variables may tell a type; or null */
    struct intern *strings;          /* keeps the names of the results */
};

enum block_state { BLOCK_NONE, BLOCK_LIVE, BLOCK_FREED };

struct located_block {
    enum block_state state;
    struct range range;
    bool is_exact;   /* false for a freed block that may have been merged with its neighbours */
    uint32_t object; /* for a live one */
};

/* Finds the block around an address. `base` is the pointer by which the program came to the
 * address, or 0; it tells where a freed block began before it was merged. */
struct located_block block_locate(const struct block_source *source, uint64_t address,
                                  uint64_t base);

/* What the words that point to a block's start take it for. */
enum rivalry {
    RIVALRY_NONE,
    RIVALRY_OF_PLAIN_DATA, /* one takes it for a struct, and another for characters or numbers */
    RIVALRY_OF_TYPES,      /* they take it for structs or containers that exclude each other */
};

struct described_block {
    struct block block;
    enum rivalry rivalry;
    const struct type *type; /* of the struct that starts there; or null */
};

/* Describes a block, with the field at the address `focus` unless that is 0. It takes a pass over
 * the heap. */
struct described_block block_describe(const struct block_source *source,
                                      struct located_block located, uint64_t focus);

/* Returns the address at which the array of scalars around `address` ends, if the block's type has
 * one there. Otherwise it returns 0. */
uint64_t block_end_of_array(const struct described_block *described, uint64_t address);
