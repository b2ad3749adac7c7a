/* What freeing the objects of each node would release: all the objects at or below the node that no
 * root reaches except through it. Objects that folding has moved to a node further up are not
 * counted, so in a structure of several recurring types the figure is a lower bound. */
#pragma once

#include "graph/paths.h"

/* How many bytes of the objects in the node `to` are also pointed at from the node `from`, which is
 * off their path. */
struct sharing {
    uint32_t from, to; /* `from` is NONE for a root that owns nothing, which is then `root_name` */
    uint32_t root_name;
    uint64_t bytes;
};

struct dominators {
    uint64_t *released;  /* for each node */
    uint32_t *of_object; /* a bit for the depth of each node that dominates it */
    VEC(struct sharing) sharings;
};

/* Only the edges that sharing.h counts keep an object alive here. It cannot fail. */
void dominators_open(struct dominators *dominators, const struct paths *paths);
void dominators_close(struct dominators *dominators);
