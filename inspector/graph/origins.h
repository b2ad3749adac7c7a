/* Where objects of the graph were allocated, for those that the profiler sampled. */
#pragma once

#include "graph/graph.h"
#include "profile/objects.h"
#include "view/names.h"

struct origin {
    uint64_t object;
    uint32_t sample; /* of the profile */
    double weight;   /* how many objects it stands for */
};

struct origins {
    const struct profile *profile;
    struct names names;
    struct wrappers wrappers;
    VEC(struct origin) list; /* by object */
    u32_vec stack;
};

/* Joins the sampled objects to the graph. The `record` of each object is the index of a sample of
 * the profile, which may be empty and must outlast the origins. */
void origins_open(struct origins *origins, const struct graph *graph, const struct profile *profile,
                  const object_vec *objects, const struct view *view);
void origins_close(struct origins *origins);

/* Null if the object was not sampled. */
const struct origin *origins_find(const struct origins *origins, uint32_t object);

/* Both return the names of a sample's stack, innermost first, which last until the next call. The
 * second leaves out the wrappers of the allocator. */
struct stack origins_stack(struct origins *origins, uint32_t sample);
struct stack origins_stack_from_site(struct origins *origins, uint32_t sample);

/* Returns a new array that says for each sample whether a function in its stack matches. */
bool *origins_match(struct origins *origins, const regex_t *pattern);
