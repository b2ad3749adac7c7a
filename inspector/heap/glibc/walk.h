/* The state of one walk over all of glibc's memory. Both the census and the inventory are made by
 * giving a visitor to arenas_walk(). */
#pragma once

#include "heap/damage.h"
#include "heap/glibc/glibc.h"

/* The order matters: code compares these values. The states up to CHUNK_CACHED look used to glibc's
 * statistics, and those up to CHUNK_CACHE have a real chunk header. */
enum chunk_state {
    CHUNK_LIVE,
    CHUNK_CACHED,   /* freed into a tcache */
    CHUNK_FAST,     /* freed into a fastbin */
    CHUNK_FREE,     /* in the unsorted, a small or a large bin */
    CHUNK_TOP,      /* the free end of an arena */
    CHUNK_CACHE,    /* a tcache_perthread_struct itself */
    CHUNK_OWN,      /* a malloc_state, a heap_info, or fenceposts */
    CHUNK_RESERVED, /* address space for a heap to grow into */
    CHUNK_UNKNOWN,  /* skipped because of damage */
};

struct chunk {
    struct range range;  /* from its header to the next header */
    struct range usable; /* what the program may write, including the next prev_size */
    enum chunk_state state;
    unsigned arena; /* the arena's number; 0 for an mmapped chunk */
    bool is_mapped;
};

/* What was read of one malloc_state. */
struct arena {
    uint64_t address, top;
    struct arena_tail tail;
    unsigned number;    /* its position in the ring; 0 is the main arena */
    bool is_contiguous; /* NONCONTIGUOUS_BIT is clear */
    bool is_busy;       /* a thread was inside malloc or free with this arena */
};

struct walk {
    /* The caller sets this group. The chunks of one heap are visited in address order, and `chunk`
     * is valid only during the call. */
    const struct glibc *glibc;
    const struct memory *memory;
    const range_vec *foreign; /* the merged pages of other allocators, or null */
    void (*visit)(void *context, const struct chunk *chunk);
    void *context;
    note_vec *notes;
    damage_vec *damage; /* or null */

    /* The results. */
    struct glibc_settings settings;
    VEC(struct arena) arenas;
    range_vec regions;      /* all the memory that belongs to the allocator */
    uint64_t unknown_bytes; /* skipped or not found because of damage */
    bool is_unbounded;      /* more than `unknown_bytes` may be wrong */
    uint64_t faults;        /* a hash of the faults, for comparing two walks; 0 if there are none */
    unsigned breaks;        /* how many faults were reported */

    /* The walk's working state. */
    u64_vec cached, fast, caches; /* sorted chunks in tcaches, in fastbins, and of the tcaches */
    u64_vec tcache_candidates;    /* in the child of a fork, the used chunks of a tcache's size */
    u64_vec free;                 /* the free chunks of the current arena */
    size_t listed_met;            /* how many of `cached` and `fast` the walk has come to */
    uint64_t budget;              /* the steps left for searches for a sound header */
};

/* Adds a note that the result is partial, and mixes `address` into `walk->faults`. `arena` may be
 * null. A general note replaces the message if the process ran on during the walk, if it has more
 * than two copies of glibc, or after the first eight faults. */
void walk_fault(struct walk *walk, const struct arena *arena, uint64_t address, const char *format,
                ...) PRINTF_LIKE(4, 5);

/* Records what the program has broken, unless the walk has other reasons not to add up. `arena` may
 * be null. */
void walk_damage(struct walk *walk, const struct arena *arena, struct damage damage);

/* Returns the usable bytes of the chunk at this address, by its header. */
struct range walk_usable(const struct walk *walk, uint64_t chunk);

/* Frees the walk's vectors, but not the notes. */
void walk_free(struct walk *walk);
