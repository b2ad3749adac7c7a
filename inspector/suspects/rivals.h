/* The search for owners gives each object to the nearest root. That may be a cursor, a stale slot
 * or a second index, and it splits a structure that two paths reach. For the few structures that
 * hold much of the heap, this looks at everything that points into them, and chooses again. */
#pragma once

#include "suspects/chain.h"

/* Another structure that points to the objects of a level. */
struct rival {
    uint32_t
        owner; /* One of its objects, or a root as in the graph's `owner`; NONE for no rival. */
    uint64_t covered; /* How many of the level's objects it points to. */
    uint64_t reach;   /* How many objects of their kind it points to in all. */
};

/* Returns the structure that points to the most of a chain's elements, other than their owner. */
struct rival rivals_find(const struct tree *tree, const struct chain *chain);

/* Gives the chain's objects a better owner if there is one, and returns whether it did. The tree is
 * then in order again, and the chain is out of date. These are better:
 *
 * - the header of a whole list, over the cursors that own pieces of it;
 * - a container that has all the elements, over one that has only some;
 * - a container of an object and its like, over a pointer to that object alone. */
bool rivals_settle(struct tree *tree, const struct chain *chain);

/* A smaller object without a type has too few words to be told from others of its size. */
enum { MIN_DISTINCT_SIZE = 128 };

/* Appends the objects that are like this one, with itself. It returns false if there are so many of
 * its size that they cannot all be read. */
bool objects_like(const struct tree *tree, uint32_t object, u32_vec *peers);

/* Returns the level of a single object that says the most about what holds the chain's contents: a
 * client, say, and not the node of a list that points to it. Returns null if there is none. */
const struct level *chain_subject(const struct chain *chain, const struct graph *graph);

/* Without types, a weak pointer looks just like one that owns, and only a control block tells that
 * there are some. If a level of the chain has weak pointers to it, and nothing says that the
 * chain's own pointers are not those, this returns the level's kind. Otherwise it returns NONE. */
uint32_t rivals_find_weakly_held(const struct tree *tree, const struct chain *chain);
