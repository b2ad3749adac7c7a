/* Stacks merged from their roots, and laid out for a flame graph. */
#pragma once

#include "view/names.h"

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
    uint64_t narrowest; /* 0 unless narrower nodes were left out */
    size_t cut_stacks;  /* that are deeper than the tree */
    /* Null unless nodes are missing for either reason: by name, all that passes through it. */
    struct tally *totals;
};

/* Keeps about the `max_nodes` widest. */
void call_tree_build(struct call_tree *tree, struct names *names, size_t max_nodes);
void call_tree_free(struct call_tree *tree);
