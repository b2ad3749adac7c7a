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

/* Each object's record is a sample of the profile, which may have none. */
void origins_open(struct origins *origins, const struct graph *graph, const struct profile *profile,
                  const object_vec *objects, const struct view *view);
void origins_close(struct origins *origins);

/* Null if the object was not sampled. */
const struct origin *origins_find(const struct origins *origins, uint32_t object);

/* Both last until the next call. The second starts beyond the wrappers. */
struct stack origins_stack(struct origins *origins, uint32_t sample);
struct stack origins_stack_from_site(struct origins *origins, uint32_t sample);

/* A new array: which samples have a function that matches. */
bool *origins_match(struct origins *origins, const regex_t *pattern);
