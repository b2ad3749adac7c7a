/* CPython's objects say how large they are, which tells their pointers from the stale words behind.
 */
#pragma once

#include "base/map.h"
#include "base/memory.h"

struct python_type {
    uint64_t size, flags;
};

/* A cache, for one thread. */
struct python_types {
    struct map index;
    VEC(struct python_type) list;
};

struct python_object {
    uint64_t size; /* up to its last pointer; 0 if it is no object of a built-in type */
    uint64_t items, item_count; /* of a list */
};

struct python_object python_recognize(struct python_types *types, const struct memory *memory,
                                      const uint64_t *words, uint64_t slot_size);
void python_types_free(struct python_types *types);
