/* The tree of owners, folded. Objects that are reached in the same way share a node, and so do all
 * the elements of a list or a tree. A path is the chain of nodes from a root down to one node. */
#pragma once

#include "graph/graph.h"

/* The dominators keep a set of a path's nodes in one word. Deeper objects stay in the last node. */
enum { MAX_PATH_DEPTH = 32 };

struct amount {
    uint64_t objects, bytes;
};

struct path_node {
    uint32_t parent; /* which comes earlier; NONE for a root */
    uint32_t depth;
    uint32_t name; /* a name of the classes, or for a root of the roots; NONE for the root of lost
                      objects */
    uint32_t main_type; /* the name of the type that most of its objects have */
    uint32_t label;     /* the field that holds its objects, or 0 */
    bool has_type;
    bool is_declared;        /* its type comes from the program's own structure */
    enum root_class class;   /* of its root */
    bool is_mixed;           /* it has linked objects of several classes */
    uint64_t entries;        /* how many of its objects have their owner in another node */
    uint64_t inside;         /* how many of them count as the inside of another */
    struct amount own, held; /* `own` is in this node, and `held` in it or below it */
};

struct paths {
    const struct graph *graph;
    VEC(struct path_node) nodes;
    uint32_t *of_object;
    uint32_t *of_root_name; /* NONE for a name that owns nothing */
};

/* Folds a finished graph, which must outlast the paths. */
void paths_open(struct paths *paths, const struct graph *graph);
void paths_close(struct paths *paths);

/* Each of these four returns a new string. The first gives the name of the node alone. */
char *paths_name(const struct paths *paths, uint32_t node);
/* The names from the depth `start` down to the node, as "store > 96 B". */
char *paths_join(const struct paths *paths, uint32_t node, uint32_t start);
/* Without the root, and without the types before the last field: ".db.keys (dict) > 32 B". */
char *paths_join_briefly(const struct paths *paths, uint32_t node);
/* Only the root and the fields, as "store.visitors.basket", with `last` as a further field. */
char *paths_join_fields(const struct paths *paths, uint32_t node, const char *last);

/* Returns the first object after `first` that has another node or another class, or the count. */
static inline uint32_t paths_end_of_run(const struct paths *paths, uint32_t first)
{
    const uint32_t *nodes = paths->of_object, *classes = paths->graph->class_of;
    uint32_t end = first + 1, count = paths->graph->count;
    while (end < count && nodes[end] == nodes[first] && classes[end] == classes[first])
        end++;
    return end;
}

/* The deepest node that is at or above both, or NONE. */
static inline uint32_t paths_common(const struct paths *paths, uint32_t a, uint32_t b)
{
    const struct path_node *nodes = paths->nodes.at;
    while (a != b && a != NONE && b != NONE)
        if (nodes[a].depth > nodes[b].depth)
            a = nodes[a].parent;
        else
            b = nodes[b].parent;
    return a == b ? a : NONE;
}
