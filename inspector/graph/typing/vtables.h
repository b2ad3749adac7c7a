/* The dynamic types of objects, from their vtables. A runtime reads the names, which needs no
 * DWARF. This file finds the DWARF for them, and decides which objects are of such a type as a
 * whole. */
#pragma once

#include "graph/typing/read_cache.h"

struct dynamic_type {
    uint64_t vtable;
    char *own_name; /* as in struct vtable_description */
    enum dynamic_role role;
    uint32_t name;           /* in the graph's classes; for a control block, that of its object */
    const struct type *type; /* likewise; null without DWARF */
    uint64_t header;         /* of a control block */
    uint64_t offset;         /* of the object within a control block */
    /* Without DWARF, only the smallest objects that start with this vtable are of the type. The
     * others have one as their first member. */
    uint64_t least_slot;
    bool is_resolved; /* `type` and `offset` have been looked up */
    uint32_t type_info, expired_type_info, pointee_type_info; /* each is 0 until it is needed */
};

/* It starts as zeros, but for `graph`. */
struct vtables {
    struct graph *graph;
    struct vtable_reader *reader;
    VEC(struct dynamic_type) types;
    struct map type_of_vtable;      /* to an index into `types` */
    struct map type_of_wide_vtable; /* to the number of a DWARF type, or 0 */
    u64_vec starts;                 /* of the objects that start with a vtable */
};

/* Looks at the first word of every object. It is called at most once. */
void vtables_scan(struct vtables *vtables, struct read_cache *cache);
void vtables_close(struct vtables *vtables);

/* Returns the dynamic type of the whole object in a slot, or null. It lasts as long as `vtables`.
 */
struct dynamic_type *vtables_find(struct vtables *vtables, struct read_cache *cache,
                                  struct slot slot);

/* Returns the type behind a wide pointer that has this vtable, or null. */
const struct type *vtables_wide_type(struct vtables *vtables, uint64_t vtable);
