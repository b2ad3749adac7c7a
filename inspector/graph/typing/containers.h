/* The standard containers, whose declared pointers hide what they hold. Each is a row of a table.
 */
#pragma once

#include "unwind/types/type_table.h"

/* Each says what a row's parts are. The first always leads to the heap. */
enum shape {
    SHAPE_RANGE,       /* start, end, end of capacity */
    SHAPE_COUNTED,     /* start, length, capacity */
    SHAPE_RING,        /* start, length, capacity, index of the first */
    SHAPE_STRING,      /* start, length, capacity */
    SHAPE_LLVM_STRING, /* start, length, capacity with a flag in its low bit */
    SHAPE_OLD_STRING,  /* the text, after a header of length and capacity */
    SHAPE_GNU_DEQUE,   /* map, size of the map, first iterator, last iterator */
    SHAPE_LLVM_DEQUE,  /* map, first block in it, end of the blocks, index of the first, length */
    SHAPE_NODES,       /* first node, and the buckets if there are any */
    SHAPE_SWISS_TABLE, /* control bytes, mask of the buckets, length */
    SHAPE_B_TREE,      /* root, height */
    SHAPE_SHARED,      /* control block, object */
    SHAPE_COUNTED_BOX, /* Rust's: two counts and then the value; its length or its vtable */
    SHAPE_WIDE,        /* Rust's pointer to a slice or a trait: data, and length or vtable */
    /* These hold their content within themselves. */
    SHAPE_OPTIONAL, /* flag */
    SHAPE_VARIANT,  /* index */
    SHAPE_OWNER,    /* its pointer is the only one that counts */
    SHAPE_WRAPPER,  /* it lends its name to the container inside it */
};

enum { MAX_PARTS = 5, MAX_LINKS = 2 };

struct container {
    const char *name; /* how that of the type starts, with or without an inline namespace */
    enum shape shape;
    /* Members at any depth. "a.b" is b within a, "a|b" is either, and "@8" is an offset. */
    const char *parts[MAX_PARTS];
    uint8_t element;              /* which of the template's arguments */
    uint8_t header;               /* bytes before the element in a node or a block */
    uint8_t links[MAX_LINKS + 1]; /* how many a node has, and then their offsets */
    uint8_t size;                 /* for a type that DWARF may only declare */
    bool is_weak, is_text;
};

struct part {
    uint64_t offset;
    const struct type *type; /* null for a plain offset */
};

/* Null if the type is none. `parts` gets as many as the row has. */
const struct container *container_match(const struct type *type, struct part parts[MAX_PARTS]);
bool member_find(const struct type *type, const char *path, struct part *part);

/* Whether its members mean nothing to whoever uses it. */
bool name_is_of_library(const char *name);
/* Whether only a container knows what lies behind a pointer to it. */
bool name_is_internal(const char *name);
