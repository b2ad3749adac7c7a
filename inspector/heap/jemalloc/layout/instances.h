/* Finds the jemallocs in a module by the pointers in its data. Each has one first base, so none is
 * found twice, and the nodes of its page map lie in that base's blocks, where the program's arrays
 * do not. */
#pragma once

#include "heap/jemalloc/layout/layout.h"

struct pointer {
    uint64_t address, value;
    bool is_lone; /* a long run of zeros comes before it, as in the root of a page map */
};
typedef VEC(struct pointer) pointer_vec;

/* Damage can leave either half unknown, as 0. */
struct instance {
    uint64_t arenas; /* the address of the array */
    struct page_map map;
};
typedef VEC(struct instance) instance_vec;

/* `pointers` are in the order of their addresses. */
void instances_find(const struct memory *memory, const pointer_vec *pointers, struct range data,
                    instance_vec *found);

static inline uint64_t instance_anchor(const struct instance *instance)
{
    return instance->map.root ? instance->map.root : instance->arenas;
}
