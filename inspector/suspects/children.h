/* Lists what the objects of a level own. Nearly all the time of a descent goes into waiting for
 * memory here, so the processors share that. The lists do not depend on their number. */
#pragma once

#include "suspects/links.h"

enum child_role {
    CHILD_LINK,      /* It is the next node of its owner's structure. */
    CHILD_NO_LINK,   /* It is not. */
    CHILD_UNDECIDED, /* It is either, and links_has must tell. */
    CHILD_SIBLING,   /* It is owned beside the level's first object, and is of the same kind. */
};

struct parent {
    uint64_t weight;
    uint32_t children; /* How many entries of the list are its own. */
};

/* The findings for some neighbouring objects of a level. */
struct child_list {
    VEC(struct parent) parents;
    u32_vec children; /* Each is an object's number plus its role times MAX_OBJECTS. */
};

struct child_search {
    const struct tree *tree;
    const struct links *links;
    uint32_t first; /* The object whose siblings are wanted, or NONE. */

    VEC(struct child_list) lists; /* The search's own, which keeps their memory between calls. */
};

/* Looks at the first of these objects, and at as many more as suits it. Returns how many of the
 * search's lists it has filled, in order. */
size_t children_find(struct child_search *search, const uint32_t *objects, size_t count);
void child_search_close(struct child_search *search);

static inline enum child_role child_role(uint32_t entry)
{
    return (enum child_role)(entry / MAX_OBJECTS);
}
