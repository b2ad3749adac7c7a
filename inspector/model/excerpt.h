/* Single objects and the pointers between them: as much of a graph as a viewer can hold. */
#pragma once

#include "base/intern.h"

enum excerpt_role { EXCERPT_TOP, EXCERPT_ROOT, EXCERPT_OBJECT, EXCERPT_REST };

/* Names are numbers in `strings`. */
struct excerpt_node {
    enum excerpt_role role;
    uint32_t name;
    uint64_t size;
};

struct excerpt_edge {
    uint32_t from, to, name;
    bool is_weak; /* likely stale, so it keeps nothing alive */
};

struct excerpt {
    VEC(struct excerpt_node) nodes; /* the one above all roots comes first */
    VEC(struct excerpt_edge) edges; /* in the order of their sources */
    uint64_t objects_left_out;
    struct intern strings;
};

static inline void excerpt_free(struct excerpt *excerpt)
{
    vec_free(&excerpt->nodes);
    vec_free(&excerpt->edges);
    intern_free(&excerpt->strings);
}
