/* CPython's objects say how large they are, which tells their pointers from the stale words behind.
 */
#pragma once

#include "base/map.h"
#include "graph/index.h"

struct python_type {
    uint64_t size, item_size, flags; /* a size of 0 means none */
    uint64_t name;                   /* its address */
};

enum { PYTHON_FLAGS_OFFSET = 8 * 21, PYTHON_LONGEST_HEADER = 32 };

struct python_type python_read_type(const struct memory *memory, uint64_t address);
bool python_is_class_of_classes(uint64_t flags);
/* Where a list or a dictionary keeps the pointer to its items; 0 for other types. */
uint64_t python_items_offset(struct python_type type);
/* Whether an object of the type can lie this far into a slot. */
bool python_fits(struct python_type type, uint64_t header, uint64_t slot_size);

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
                                      const uint64_t *words, struct slot slot);
void python_types_free(struct python_types *types);
