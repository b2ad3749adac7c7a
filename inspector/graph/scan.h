/* Finds the words that point into live objects, and grades each. */
#pragma once

#include "graph/index.h"
#include "graph/spare_room.h"

/* From the strongest. */
enum edge_strength {
    EDGE_START,
    EDGE_SLACK,    /* from a word that the request for its object may not have covered */
    EDGE_INTERIOR, /* or with a tag in its high bits */
    EDGE_DOUBTFUL, /* stale by a guess, or just past its target: that is then possibly lost */
    EDGE_STRENGTHS,
};

/* An edge is its target's number, with the grade above it. */
static inline uint32_t edge_make(uint32_t target, enum edge_strength strength)
{
    return target | (uint32_t)strength * MAX_OBJECTS;
}

static inline uint32_t edge_target(uint32_t edge)
{
    return edge % MAX_OBJECTS;
}

static inline enum edge_strength edge_strength(uint32_t edge)
{
    return (enum edge_strength)(edge / MAX_OBJECTS);
}

enum { SCAN_WINDOW = 256 << 10 };
/* A smaller buffer of text is not worth a record of its spare room, so all its words are doubtful.
 */
enum { MIN_TEXT_MEASURED = 1024 };

/* For one thread. */
struct scanner {
    const struct object_index *index;
    struct memory memory;
    uint64_t *buffer;
    struct range window; /* what the buffer holds */
    uint64_t warmed;     /* up to this address in it, the index has been fetched for its words */
    u32_vec edges;
    uint64_t slack;               /* the address from which that of the current object starts */
    uint64_t size;                /* of the current object; 0 for a root */
    enum edge_strength strongest; /* that the next edges may have */
    bool has_cxx;                 /* elsewhere, the shape of a vector may be chance */
    uint64_t used;                /* how many bytes of the next object its type takes; or 0 */
    const range_vec *dead;        /* words to pass over, merged; or null */
    struct spare_room *spare;     /* told of the buffers that are seen; or null */
    struct python_types *python;  /* or null */
    bool keeps_places;
    u64_vec places;   /* with that, the address of each edge's word */
    range_vec absent; /* what was to be scanned, and could not be read */
    range_vec unread; /* the like in the window, wanted or not */
};

void scanner_open(struct scanner *scanner, const struct object_index *index,
                  const struct memory *memory);
void scanner_close(struct scanner *scanner);

/* Each appends to the edges, but none that leads to `self`. */
void scan_words(struct scanner *scanner, uint64_t address, const uint64_t *words, size_t count,
                uint32_t self);
/* Steps over holes. */
void scan_range(struct scanner *scanner, struct range range, uint32_t self);
/* For objects in address order, whose neighbours up to `ahead` are read along with them. */
void scan_object(struct scanner *scanner, struct slot slot, uint64_t ahead);
