/* Finds the words that point into live objects, and gives each edge its strength. */
#pragma once

#include <stdatomic.h>

#include "graph/index.h"
#include "graph/stale_words.h"
#include "runtime/runtimes.h"

/* The order matters: it runs from the strongest, and an object goes to the strongest edge. */
enum edge_strength {
    EDGE_START,    /* it points at the first byte of its target */
    EDGE_SLACK,    /* its word may lie beyond the bytes that were asked for, and so be left over */
    EDGE_INTERIOR, /* it points into its target, or has a tag in its high bits */
    EDGE_DOUBTFUL, /* it is guessed to be stale, or points just past its target */
    EDGE_STRENGTHS,
};

/* An edge is the number of its target, with the strength in the two bits above that. */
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

/* Memory is read in windows of this many bytes. */
enum { SCAN_WINDOW = 256 << 10 };
/* A smaller buffer of text is not worth a record of its spare capacity, so all its words count as
 * guessed stale. */
enum { MIN_TEXT_MEASURED = 1024 };

/* What the words around a pointer suggest of the buffer that it leads to: the bytes in use, times
 * BUFFER_CONTENTS, plus the content. 0 says nothing. */
typedef atomic_uint_least32_t buffer_hint;

/* A scanner serves one thread. */
struct scanner {
    /* The caller may set these between scans. scanner_open leaves them zero. */
    const range_vec *proved_stale, *guessed_stale; /* each is sorted, or null */
    enum edge_strength strongest;                  /* no edge gets a strength above this */
    uint64_t used; /* how many bytes of the next object its type takes; 0 if that is not known */
    buffer_hint *hints; /* gets one for each object that looks like a buffer; or null */
    /* Null, or sorted words that objects may have had in place of what the memory shows. */
    const word_vec *later_words;
    bool is_exact;     /* the words are known to be references, so no pattern among them counts */
    bool keeps_places; /* fill `places`, and keep an edge even if it repeats the one before it */

    /* A scan appends to these, and the caller empties them. */
    u32_vec edges;
    u64_vec places;   /* the address of each edge's word */
    range_vec absent; /* what was to be scanned, and could not be read */

    /* The rest is the scanner's own. */
    const struct object_index *index;
    const struct runtime_set *runtimes;
    struct memory memory;
    uint64_t *buffer;
    struct range window; /* what the buffer holds */
    range_vec unread;    /* the parts of the window that could not be read */
    size_t next_guess;   /* the first range of `guessed_stale` that the scan has not passed */
    uint64_t warmed; /* up to this address, the index has been prefetched for the window's words */
    uint64_t slack;  /* the address at which the slack of the current object starts */
    uint64_t size;   /* of the current object; 0 for a root */
};

/* The index and the runtimes must outlast the scanner. */
void scanner_open(struct scanner *scanner, const struct object_index *index,
                  const struct memory *memory, const struct runtime_set *runtimes);
void scanner_close(struct scanner *scanner);

/* Appends an edge for each of the words that points into a live object other than `self`, which may
 * be NONE. `address` is where the words lie. Stale words are not looked up here. */
void scan_words(struct scanner *scanner, uint64_t address, const uint64_t *words, size_t count,
                uint32_t self);

/* A quick test: false only if the word can make no edge. */
bool scan_may_point_into(const struct object_index *index, uint64_t word);
/* Returns the live object that a word points into, whatever its tag; or NONE. */
uint32_t scan_object_at(const struct object_index *index, uint64_t word);

/* Reads and scans the aligned words of a range. Holes in the memory cost no time. */
void scan_range(struct scanner *scanner, struct range range, uint32_t self);

/* Reads and scans a live object. Its neighbours up to the address `ahead` are read along with it,
 * for the next calls. With `guessed_stale`, the objects must come in address order. */
void scan_object(struct scanner *scanner, const struct slot *slot, uint64_t ahead);
