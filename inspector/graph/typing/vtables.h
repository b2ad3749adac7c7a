/* The dynamic types of objects, from their vtables. C++ needs no DWARF for the names. */
#pragma once

#include "graph/typing/read_cache.h"

enum dynamic_role {
    CLASS_PLAIN,
    CLASS_OF_MAKE_SHARED, /* a control block with the object in it */
    CLASS_OF_SHARED_NEW,  /* one that has a pointer to it, after its header */
    CLASS_OF_OTHER_CONTROL,
};

struct dynamic_type {
    uint64_t vtable;
    enum dynamic_role role;
    uint32_t name;           /* for a control block, that of its object */
    const struct type *type; /* likewise; or null */
    uint64_t header;         /* of a control block */
    uint64_t offset;         /* of the object */
    /* Without DWARF: only the smallest objects that start with this vtable are of the class. The
     * others have one as their first member. */
    uint64_t least_slot;
    bool is_resolved;
    uint32_t type_info, expired_type_info, pointee_type_info;
};

struct vtables {
    struct graph *graph;
    VEC(struct dynamic_type) types;
    struct map type_of_vtable;
    struct map named_vtables, listed_modules; /* from symbols, for code without RTTI */
    name_vec symbols;
    struct map type_of_rust_vtable;
    u64_vec starts; /* of the objects that start with a vtable */
};

/* Looks at the first word of every object. */
void vtables_scan(struct vtables *vtables, struct read_cache *cache);
void vtables_close(struct vtables *vtables);

/* The class of the whole object in a slot, or null. */
struct dynamic_type *vtables_find(struct vtables *vtables, struct read_cache *cache,
                                  struct slot slot);

/* What a Rust `dyn` pointer with this vtable points to, or null. */
const struct type *vtables_rust_type(struct vtables *vtables, uint64_t vtable);
