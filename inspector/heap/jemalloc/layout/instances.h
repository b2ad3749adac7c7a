/* Finds the jemallocs in a module from the pointers in its data. An instance is identified by the
 * base of its arena 0, so none is found twice. The nodes of its rtree lie in that base's blocks,
 * which tells them from the program's own arrays. */
#pragma once

#include "heap/jemalloc/layout/layout.h"

/* A word in a module's data that may point at jemalloc's metadata. */
struct pointer {
    uint64_t address, value;
    bool is_lone; /* a long run of zeros comes before it, as in the root of an rtree */
};
typedef VEC(struct pointer) pointer_vec;

/* The two globals that a census needs. Damage can leave either one unknown, as 0. */
struct instance {
    uint64_t arenas; /* the address of the array `arenas` */
    struct page_map map;
    bool has_base; /* otherwise only the shape of `map` speaks for it, which chance can give */
};
typedef VEC(struct instance) instance_vec;

/* Appends the instances whose globals lie in `data` to `found`. `pointers` must be sorted by
 * address. */
void instances_find(const struct memory *memory, const pointer_vec *pointers, struct range data,
                    instance_vec *found);

/* Returns an address that identifies the instance, or 0 if nothing of it is known. */
static inline uint64_t instance_anchor(const struct instance *instance)
{
    return instance->map.root ? instance->map.root : instance->arenas;
}
