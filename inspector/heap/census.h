/* A census says what each byte that one heap has mapped is used for. It needs neither the profiler
 * nor the allocator's statistics.
 *
 * The allocator names its own states, such as jemalloc's "dirty" or glibc's "top". Each state
 * belongs to one of five common classes, so that other code can reason about any allocator. */
#pragma once

#include "base/finding.h"
#include "base/memory.h"
#include "profile/profile.h"

enum memory_class {
    MEMORY_LIVE,     /* Objects that the program has allocated and not freed. */
    MEMORY_CACHED,   /* Freed objects that are kept for one thread or processor. */
    MEMORY_FREE,     /* Free memory that the allocator has not given back to the system. */
    MEMORY_OVERHEAD, /* Headers, padding and the allocator's own records. */
    MEMORY_UNBACKED, /* Address space without pages behind it. */
    MEMORY_CLASSES,
};

struct census_state {
    const char *key;     /* In JSON, such as "thread_caches". Null ends a list of states. */
    const char *name;    /* In tables and stored profiles, such as "thread cache". */
    const char *meaning; /* A few words for a reader who does not know the allocator. */
    enum memory_class class;
    bool is_active; /* It lies in pages that have live objects, and so counts towards "active". */
};

enum { MAX_STATES = 10 };
/* Every allocator lists its state of live objects first. */
enum { STATE_LIVE = 0 };

/* An allocator's vocabulary. */
struct census_terms {
    struct census_state states[MAX_STATES];
    const char *runs; /* What it calls its runs of pages, in the plural: "extents" or "chunks". */
    const char *pool; /* What it calls one of its pools, or null if it has none. */
};

/* The counts for one part of a heap. */
struct usage {
    uint64_t bytes[MAX_STATES]; /* Beside the allocator's states. */
    uint64_t live_objects, cached_objects;
    uint64_t slabs, slots; /* Runs of equal slots, and the slots in them; 0 if it has none. */
    uint64_t allocated, metadata; /* As the allocator's own statistics count them. */
};

/* The objects of one size in one arena. A size of 0 stands for memory that has no size class. */
struct census_cell {
    uint64_t size;
    unsigned arena;
    struct usage usage;
    const char *main_type; /* The type that most objects of the size have, or null. */
    uint64_t main_type_objects;
};
typedef VEC(struct census_cell) cell_vec;

/* A run of pages that is used in one way. `kind` is a string literal, such as "slab". */
struct census_extent {
    uint64_t address, size;
    unsigned arena;
    const char *kind;
};

/* The pools of one name under one parent, added up. A pool frees all its objects at once. */
struct census_pool {
    const char *name;
    uint32_t parent; /* An index into the same list, of an earlier entry; or NONE. */
    uint64_t count;
    uint64_t bytes, blocks, free_bytes, free_objects; /* Without those of the children. */
    uint64_t held;                                    /* `bytes`, with those of the children. */
    /* What the program calls the largest of them, or its nearest ancestor that has such a text. It
     * is contents of the heap, and null if there is none. */
    const char *identifier;
};
typedef VEC(struct census_pool) pool_vec;

/* How far a partial census can be from the truth. */
struct shortfall {
    uint64_t bytes;
    bool is_unbounded;    /* More may be missing than `bytes`. */
    uint64_t fingerprint; /* Of the faults that another copy might not have; 0 if there are none. */
};

/* A figure under the name that the allocator's own statistics give it. */
struct statistic {
    const char *name;
    uint64_t value;
};

struct census {
    /* Whoever takes the census sets these. */
    const char *allocator;
    const struct census_terms *terms;
    const char *module; /* The path of the module that has the allocator. */
    uint32_t parent;    /* The index of the census in whose objects this heap lies, or NONE. */
    const range_vec *claimed; /* While it is counted: the merged pages of the heaps before it. */

    /* The allocator fills these, the first three through the functions below. */
    cell_vec cells;
    range_vec pages;
    VEC(struct census_extent) largest;
    uint64_t extents; /* How many runs it has. For a nested heap: how many blocks of its parent. */
    VEC(struct statistic) statistics;
    pool_vec pools;
    finding_vec findings; /* What goes wrong with this allocator in particular, with its cure. */
    struct shortfall shortfall;
    note_vec notes;

    /* census_add_up fills these. The two lists have the most active bytes first. */
    struct usage total;
    cell_vec by_class, by_arena;

    struct map cell_of_key;
    struct intern strings;
};
typedef VEC(struct census) census_vec;

/* Returns the counts for this arena and size, which start at zero. The pointer lasts until the next
 * call. */
struct usage *census_cell(struct census *census, unsigned arena, uint64_t size);
/* Records that the heap has these addresses, in whatever state. */
void census_claim(struct census *census, struct range pages);
/* Keeps the extent if it is among the ten largest. */
void census_offer_extent(struct census *census, struct census_extent extent);
/* Sums the cells and merges the pages. It is called once, when all cells are counted. */
void census_add_up(struct census *census);
void census_free(struct census *census);
/* Returns a new vector of the pages of all the heaps, merged. */
range_vec censuses_pages(const census_vec *censuses);
void censuses_free(census_vec *censuses);

/* The number of the allocator's states. */
size_t census_state_count(const struct census_terms *terms);
/* The bytes of all states of one class. */
uint64_t usage_of_class(const struct census_terms *terms, const struct usage *usage,
                        enum memory_class class);
/* The bytes of all active states. */
uint64_t usage_active(const struct census_terms *terms, const struct usage *usage);
/* The bytes of all states but the unbacked ones. */
uint64_t usage_backed(const struct census_terms *terms, const struct usage *usage);
/* The share of a size class's slots that are taken, from 0 to 1; 0 if the class has no slabs. */
double usage_fullness(const struct usage *usage);
/* The same in percent. It is rounded down, so that slabs with any waste are not called full. */
unsigned usage_percent_full(const struct usage *usage);
/* The size class with the most bytes in this state. It is all zeros if the census has no classes.
 */
const struct census_cell *census_largest_class(const struct census *census, size_t state);

/* A stored census of format version 1 counts retained address space as in use. This takes that out
 * of such a profile, so that it can be compared with a later one. */
void census_drop_retained_in_use(struct profile *profile);
