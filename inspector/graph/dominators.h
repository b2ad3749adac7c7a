/* What freeing each frame's objects would release: all that no root reaches but through them. */
#pragma once

#include "graph/paths.h"

/* Bytes of the objects in frame `to` that something in `from`, off their path, points at. */
struct sharing {
    uint32_t from, to; /* `from` is NONE for a root that owns nothing, which is then `root_name` */
    uint32_t root_name;
    uint64_t bytes;
};

struct dominators {
    uint64_t *released;  /* beside the frames */
    uint32_t *of_object; /* a bit for the depth of each frame that dominates it */
    VEC(struct sharing) sharings;
};

void dominators_open(struct dominators *dominators, const struct paths *paths);
void dominators_close(struct dominators *dominators);
