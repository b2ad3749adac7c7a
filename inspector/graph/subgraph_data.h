/* Single objects and the pointers between them: as much of a graph as a viewer can hold. */
#pragma once

#include "base/intern.h"

enum subgraph_role { SUBGRAPH_TOP, SUBGRAPH_ROOT, SUBGRAPH_OBJECT, SUBGRAPH_REST };

/* Names are numbers in `strings`. */
struct subgraph_node {
    enum subgraph_role role;
    uint32_t name;
    uint64_t size;
};

struct subgraph_edge {
    uint32_t from, to, name;
    bool is_weak; /* likely stale, so it keeps nothing alive */
};

struct subgraph {
    VEC(struct subgraph_node) nodes; /* the one above all roots comes first */
    VEC(struct subgraph_edge) edges; /* in the order of their sources */
    uint64_t objects_left_out;
    struct intern strings;
};

static inline void subgraph_free(struct subgraph *subgraph)
{
    vec_free(&subgraph->nodes);
    vec_free(&subgraph->edges);
    intern_free(&subgraph->strings);
}
