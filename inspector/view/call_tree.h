/* Stacks merged from their roots, and laid out for a flame graph. */
#pragma once

#include "view/names.h"

/* A deep recursion would otherwise make a graph that no browser can draw. */
enum { MAX_DEPTH = 1024 };

struct tree_node {
    uint32_t name; /* NONE for the root */
    uint32_t depth;
    /* In a comparison each stack is as wide as its larger side, so what vanished is still seen. */
    uint64_t start, width;
    int64_t value, before;
    double variance;
};

struct call_tree {
    VEC(struct tree_node) nodes; /* each after its parent, and siblings by name */
    uint32_t depth;
    uint64_t narrowest; /* Nodes narrower than this were left out; 0 if none were. */
    size_t cut_stacks;  /* How many stacks are deeper than MAX_DEPTH. */
    /* For each name, the sum of all stacks that pass through it. A search needs this when nodes are
     * missing for either reason, and otherwise it is null. */
    struct tally *totals;
};

/* Builds the tree of all the stacks. If it would have more than about `max_nodes` nodes, the
 * narrowest are left out. */
void call_tree_build(struct call_tree *tree, struct names *names, size_t max_nodes);
void call_tree_free(struct call_tree *tree);
