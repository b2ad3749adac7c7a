/* The tree of owners, with the weight of each subtree. An object weighs as much as was touched of
 * it. Only reachable objects are in the tree. */
#pragma once

#include "graph/graph.h"

struct tree {
    struct graph *graph;
    uint64_t *held;         /* For each object: its weight, with that of all that it owns. */
    uint64_t *held_by_root; /* The same, for each name of a root. */
    uint64_t bytes;         /* The weight of the whole tree. */
    /* The objects that an earlier suspect accounts for. They weigh nothing. */
    uint64_t *is_explained;
    struct map untouched_pages;   /* Of the large objects that have any. */
    struct map untouched_of_size; /* The mean bytes for each size that was sampled. */
    uint64_t untouched_bytes;
    uint32_t most_untouched; /* The object with the most untouched bytes, or NONE. */
};

/* Weighs a finished graph, which must outlast the tree. Without `measures`, as for a graph that has
 * no target, each object weighs its size. */
void tree_open(struct tree *tree, struct graph *graph, bool measures);
void tree_close(struct tree *tree);

/* Adds up the weights again, after owners have changed or objects were explained. */
void tree_add_up(struct tree *tree);

/* Adds to the set all that its objects own, except the objects in `except`, which may be null. */
void tree_add_descendants(const struct tree *tree, uint64_t *set, const uint64_t *except);

/* Returns the weight of the objects, with all that they own. */
uint64_t tree_held_by_all(const struct tree *tree, const u32_vec *objects);

/* Each object of this size is measured. That costs a system call, so smaller ones are taken to be
 * like a sample of their size. Below MIN_SAMPLED_SIZE, an object need not have a whole page. */
enum { MIN_MEASURED_SIZE = 32 << 10, MIN_SAMPLED_SIZE = 2 * PAGE };

uint64_t tree_untouched(const struct tree *tree, uint32_t object);

static inline uint64_t tree_weight(const struct tree *tree, uint32_t object)
{
    uint64_t size = graph_size(tree->graph, object);
    if (bits_has(tree->is_explained, object))
        return 0;
    return size < MIN_SAMPLED_SIZE ? size : size - tree_untouched(tree, object);
}

/* Whether the object's type is more than a guess. */
static inline bool has_known_type(const struct graph *graph, uint32_t object)
{
    const struct type_info *type = graph_type_info(graph, object);
    return type->name && type->evidence != EVIDENCE_LIKENESS;
}

/* Objects are of one kind if they have the same known type, or else the same size. Short strings
 * are a kind of their own, which keeps them apart from the nodes of their size. */
static inline uint32_t kind_of(const struct graph *graph, uint32_t object)
{
    enum { MAX_SHORT_STRING = 256 };
    const struct object_class *class = graph_class(graph, object);
    if (!class->type_info || has_known_type(graph, object))
        return class->name;
    bool is_short_string = graph_type_info(graph, object)->is_text &&
                           class->size <= MAX_SHORT_STRING &&
                           graph->first_edge[object] == graph->first_edge[object + 1];
    return is_short_string ? class->name : graph->classes.list.at[class->bare].name;
}

static inline uint64_t address_of_object(const struct graph *graph, uint32_t object)
{
    return index_range(&graph->index, object).start;
}
