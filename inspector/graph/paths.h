/* The tree of owners, folded: objects that are reached alike share a frame, and so do the nodes of
 * a list or a tree. */
#pragma once

#include "graph/graph.h"

/* A set of a path's frames fits one word. */
enum { MAX_PATH_DEPTH = 32 };

struct amount {
    uint64_t objects, bytes;
};

struct path_node {
    uint32_t parent; /* which comes earlier; NONE for a root */
    uint32_t depth;
    uint32_t
        name; /* of the kinds' or, for a root, of the roots'; NONE for the lost objects' root */
    uint32_t main_type; /* the name of the type that most of its objects have */
    uint32_t label;     /* the field that holds its objects, or 0 */
    bool has_type;
    bool is_declared;        /* its type comes from the program's own structure */
    enum root_class class;   /* of its root */
    bool is_mixed;           /* it is linked objects of several kinds */
    uint64_t entries;        /* its objects whose owner is in another frame */
    struct amount own, held; /* in it; in it or below */
};

struct paths {
    const struct graph *graph;
    VEC(struct path_node) nodes;
    uint32_t *of_object;
    uint32_t *of_root_name; /* NONE for a name that owns nothing */
};

void paths_open(struct paths *paths, const struct graph *graph);
void paths_close(struct paths *paths);

/* All are new strings. */
char *paths_name(const struct paths *paths, uint32_t node);
/* The names from depth `start` down to the frame, as "store > 96 B". */
char *paths_join(const struct paths *paths, uint32_t node, uint32_t start);
/* Without the root, and without the types before the last field: ".db.keys (dict) > 32 B". */
char *paths_join_briefly(const struct paths *paths, uint32_t node);
/* Only the root and the fields, as "store.visitors.basket". */
char *paths_join_fields(const struct paths *paths, uint32_t node);

/* The deepest frame above or at both, or NONE. */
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
