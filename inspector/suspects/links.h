/* Finds the words by which the nodes of a list or a tree point to each other. */
#pragma once

#include "suspects/tree.h"

enum { MAX_LINK_WORDS = 8 };

struct links {
    const struct graph *graph;
    size_t count;
    uint32_t offsets[MAX_LINK_WORDS];
    uint32_t declared_kind; /* If the nodes have a known type: their kind. Otherwise NONE. */
    /* For each kind of object, how often it was and was not at the end of a link. */
    struct map verdicts;
};

/* Learns the links from a sample of the structures that start at the entries. A word is a link if
 * the object that it leads to continues the structure. Close the result in any case. */
void links_open(struct links *links, const struct tree *tree, const u32_vec *entries);
void links_close(struct links *links);

static inline bool links_exist(const struct links *links)
{
    return links->count || links->declared_kind != NONE;
}

/* Whether the edge from a node to this target is a link. To read each node would be slow, so a kind
 * of target that has always or never been at a link is taken to stay so. */
bool links_has(struct links *links, uint32_t node, uint32_t target);

/* Returns whether links_has would give one answer for every target of this kind, and if so sets
 * `is_link` to it. Several threads may call this at once. */
bool links_know(const struct links *links, uint32_t kind, bool *is_link);
