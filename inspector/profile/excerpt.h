/* The parts of a graph that a page carries, as plain data. */
#pragma once

#include "base/intern.h"

/* The objects that are reached in one way. */
struct holder_node {
    const char *name; /* of the last step; for a node of depth 0 in a focus, the whole path */
    uint32_t depth;
    uint64_t objects, own_bytes; /* in the node itself */
    uint64_t bytes, retained;    /* with all that lies below it */
    uint64_t example;            /* the address of a typical object; 0 for a root */
};

struct holder_tree {
    VEC(struct holder_node) nodes; /* depth first, and the largest of siblings first */
    size_t left_out;               /* how many smaller nodes there are */
    struct intern strings;
};

/* A pointer from or to an object. */
struct excerpt_link {
    uint32_t object; /* an index into the excerpt's objects; NONE for a root */
    uint32_t root;   /* the root's name */
    uint32_t grade;  /* what it points at, such as "its start" */
    uint64_t offset; /* of a reference; UINT64_MAX if it is not known */
    bool is_owning;
};

struct excerpt_object {
    uint64_t address, size, held, retained;
    uint32_t name;
    /* The rest is set only if `is_open`. The other objects are just the far ends of links. */
    bool is_open;
    uint32_t holder, verdict; /* its path; and a sentence if it is not reachable */
    uint64_t reference_count, referrer_count;
    VEC(struct excerpt_link) references, referrers; /* the first few */
};

/* Each name is an index into `strings`, where 0 is the empty text. */
struct excerpt {
    VEC(struct excerpt_object) objects;
    uint64_t all_objects; /* in the graph */
    bool has_retained;
    struct intern strings;
};

void holder_tree_free(struct holder_tree *tree);
void excerpt_free(struct excerpt *excerpt);
