/* One walk over all of glibc's memory, which both the census and the inventory are made from. */
#pragma once

#include "heap/glibc/glibc.h"

enum chunk_state {
    CHUNK_LIVE,
    CHUNK_CACHED, /* in a thread's cache */
    CHUNK_FAST,   /* in a fast bin */
    CHUNK_FREE,
    CHUNK_TOP,
    CHUNK_CACHE,    /* a thread's cache itself */
    CHUNK_OWN,      /* an arena, the header of a heap, or the fence at its end */
    CHUNK_RESERVED, /* address space for a heap to grow into */
    CHUNK_UNKNOWN,  /* passed over for damage */
};

struct chunk {
    struct range range;  /* from its header to that of the next */
    struct range usable; /* what the program may write */
    enum chunk_state state;
    unsigned arena;
    bool is_mapped;
};

struct arena {
    uint64_t address, top;
    struct arena_tail tail;
    unsigned number;
    bool is_contiguous, is_busy;
};

struct walk {
    /* The caller sets these. Chunks of one heap come in address order. */
    const struct glibc *glibc;
    const struct memory *memory;
    const range_vec *foreign; /* the merged pages of other allocators, or null */
    void (*visit)(void *context, const struct chunk *chunk);
    void *context;
    note_vec *notes;

    struct glibc_settings settings;
    VEC(struct arena) arenas;
    range_vec regions; /* all that belongs to the allocator */
    uint64_t unknown_bytes;
    bool is_unbounded; /* more may be missing than that */
    uint64_t faults;   /* a fingerprint; 0 if there are none */
    unsigned breaks;

    u64_vec cached, fast, caches; /* the headers of such chunks, sorted */
    u64_vec like_caches;          /* in the child of a fork, the used chunks of a cache's size */
    u64_vec free;                 /* those of the current arena */
    size_t listed_met;            /* how many of `cached` and `fast` the walk came to */
    uint64_t budget;              /* for searches after a break */
};

/* Notes that the result is partial. `arena` may be null. */
void walk_fault(struct walk *walk, const struct arena *arena, uint64_t address, const char *format,
                ...) PRINTF_LIKE(4, 5);
void walk_free(struct walk *walk);
