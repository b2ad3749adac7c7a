/* Follows the weight down the tree of owners, from a root to where the memory accumulates.
 *
 * The descent goes by sets of like objects, called levels. For a client's queue of replies in a
 * server, the levels are the list of clients, its 21 nodes, the one node that holds nearly all, its
 * client, the queue, the queue's 6,565 nodes and their 6,565 blocks. */
#pragma once

#include "suspects/tree.h"

enum linkage {
    LINKAGE_NONE,
    LINKAGE_LIST,
    LINKAGE_TREE,
    LINKAGE_MESH, /* The objects have more links among them than a list or a tree has. */
    LINKAGE_POOL, /* They are large blocks that lead to each other. */
};

struct level {
    u32_vec objects;
    size_t entries;     /* The first so many are owned from above, and the rest through links. */
    uint64_t own, held; /* The weight of the objects, and that with all that they own. */
    enum linkage linkage;
    bool is_in_array; /* Its owners are arrays or tables of such objects. */
    bool is_outlier;  /* It is the few objects of the level above that hold most of its weight. */
    bool is_block;    /* They are a pool's blocks, of which one happens to have the pointer that
                         matters. */
};

struct chain {
    uint32_t
        root_name; /* NONE if the objects of the first level have nothing in common but a kind. */
    VEC(struct level) levels;
    /* The first level with many objects, after the last outliers. If there is no such level, it is
     * the last level.  */
    size_t many;
};

/* From this many objects on, a level is a container's contents and not a step on the way to it. */
enum { MIN_MANY = 5 };

/* A larger object without a type is a buffer or a pool's block, and no struct. */
enum { MAX_DISTINCT_SIZE = 8192 };

/* Follows the heaviest root, and returns false if the tree weighs nothing. The chain needs freeing
 * in any case. */
bool chain_follow(struct chain *chain, const struct tree *tree);
/* Makes a chain without a root, from all the objects of one kind. It has no level if there are
 * none.
 */
void chain_of_kind(struct chain *chain, const struct tree *tree, uint32_t kind);
/* For a heap in which no root stands out: makes a chain of all the objects of the heaviest kind. */
bool chain_of_heaviest_kind(struct chain *chain, const struct tree *tree);
void chain_free(struct chain *chain);

/* Returns the last level of outliers that are no such blocks, or null. */
const struct level *chain_outliers(const struct chain *chain);
/* Returns the level after the last one that has about as many objects as `many`. The levels between
 * the two are the parts of each element: its node, its record and its buffer, say. */
size_t chain_end_of_elements(const struct chain *chain);

/* Returns the level whose weight the chain accounts for: `many`, or the table that points to it. */
const struct level *chain_top_of_contents(const struct chain *chain);
/* Returns a new set of that level's objects, with all that they own. */
uint64_t *chain_contents(const struct chain *chain, const struct tree *tree);
