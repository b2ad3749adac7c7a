/* A standard container, whose declared pointers hide what it holds, is a row of a runtime's table.
 * The row names one of a few shapes, and the members in which that library keeps the shape's parts.
 * The graph knows how to follow each shape, and knows no library. */
#pragma once

#include "unwind/types/type_table.h"

/* Each comment lists the parts of a row with that shape. The first part always leads to the heap.
 */
enum shape {
    SHAPE_RANGE,           /* start, end, end of capacity */
    SHAPE_COUNTED,         /* start, length, capacity */
    SHAPE_RING,            /* start, length, capacity, index of the first element */
    SHAPE_STRING,          /* start, length, capacity */
    SHAPE_FLAGGED_STRING,  /* start, length, a capacity whose low bit is clear if the text is inline
                            */
    SHAPE_PREFIXED_STRING, /* the text, which follows a header of length and capacity */
    SHAPE_ITERATOR_DEQUE,  /* map, size of the map, first iterator, last iterator */
    SHAPE_INDEXED_DEQUE,   /* map, its first block, end of its blocks, index of the first, length */
    SHAPE_NODES,           /* first node, and the buckets if there are any */
    SHAPE_SWISS_TABLE,     /* control bytes, mask of the buckets, length */
    SHAPE_B_TREE,          /* root, height */
    SHAPE_SHARED,          /* control block, object */
    SHAPE_COUNTED_BOX,     /* a pointer, which may be wide, to two counts and then the value */
    SHAPE_WIDE,            /* data, and its length or its vtable */
    /* The order matters: the shapes from here on hold their content within themselves. */
    SHAPE_OPTIONAL, /* flag */
    SHAPE_VARIANT,  /* index */
    SHAPE_OWNER,    /* no parts: the pointer inside it is the only one that counts */
    SHAPE_WRAPPER,  /* no parts: it lends its name to the container inside it */
};

enum { MAX_PARTS = 5, MAX_LINKS = 2, MAX_INNER_PARTS = 3 };

struct container {
    const char *name; /* how the name of the type starts */
    enum shape shape;
    /* Members at any depth. "a.b" is b within a, "a|b" is either, and "@8" is a plain offset. */
    const char *parts[MAX_PARTS];
    /* More members, written alike. A B-tree's leaf has keys, values and length. A wide pointer has
     * data, and length or vtable. A wrapper of text has start and length. */
    const char *inner_parts[MAX_INNER_PARTS];
    uint8_t element;              /* which of the template's arguments is the element */
    uint8_t header;               /* the bytes before the element in a node or a block */
    uint8_t links[MAX_LINKS + 1]; /* how many links a node has, and then their offsets */
    uint8_t size;                 /* of the container itself, where DWARF may only declare it */

    /* A block of a deque has as many elements as fit `block_bytes`, and at least `min_in_block`. An
     * iterator keeps its place in the map at the offset `map_link`. */
    uint16_t block_bytes;
    uint8_t min_in_block, map_link;

    bool is_weak;     /* it keeps its target's memory, but not the target */
    bool is_borrowed; /* it does not own its target at all */
    bool is_text;
    bool length_may_lag;   /* while a thread works on it, live elements may lie beyond its length */
    bool may_be_suspended; /* that may also be so while no thread points into its buffer */

    /* Both take the name of the type, and may be null. The first gives the bytes of a character,
     * and is needed for a string. The second tells whether this instance of a pointer leads to
     * text. */
    uint64_t (*character_size)(const char *name);
    bool (*points_to_text)(const char *name);
};

struct part {
    uint64_t offset;
    const struct type *type; /* null for a plain offset */
};

/* Finds a member by a path as in `parts`. Returns false if the type has no such member. */
bool member_find(const struct type *type, const char *path, struct part *part);

/* Whether a type, whose name starts like the row's, has the row's size and all of its parts. If so,
 * `parts` has as many as the row. */
bool container_fits(const struct container *row, const struct type *type,
                    struct part parts[MAX_PARTS]);

/* What the words of a vector or a string say of its elements. Nothing here is validated. */
struct sequence {
    uint64_t length, capacity; /* in elements, without a string's terminator */
    bool is_inline;            /* the text lies in the container itself, from its second byte on */
};

/* The one decoder of vectors and strings, for any shape from SHAPE_RANGE to SHAPE_PREFIXED_STRING.
 * `parts` has the values of the shape's parts; for a prefixed string, the two words of its header
 * follow the start. `stride` is the size of an element, and is not 0. */
static inline struct sequence sequence_decode(enum shape shape, const uint64_t *parts,
                                              uint64_t stride)
{
    if (shape == SHAPE_RANGE)
        return (struct sequence){(parts[1] - parts[0]) / stride, (parts[2] - parts[0]) / stride,
                                 false};
    if (shape != SHAPE_FLAGGED_STRING)
        return (struct sequence){parts[1], parts[2], false};
    /* An inline text has twice its length in the first byte. Any other has the size of its
     * allocation there, which counts the terminator, plus the flag. */
    if (parts[2] % 2 == 0)
        return (struct sequence){.length = (uint8_t)parts[2] / 2, .is_inline = true};
    return (struct sequence){parts[1], parts[2] - 2, false};
}
