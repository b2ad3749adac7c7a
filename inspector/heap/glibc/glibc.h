/* glibc's malloc in one module, and the shape of its chunks. */
#pragma once

#include "heap/heap.h"

/* A chunk starts with the last word of the one before it, and then has its size. */
enum { CHUNK_HEADER = 16, CHUNK_OVERHEAD = 8, CHUNK_UNIT = 16, MIN_CHUNK_SIZE = 32 };
enum { FOLLOWS_USED = 1, IS_MAPPED = 2, IS_OF_THREAD_ARENA = 4, CHUNK_FLAGS = 7 };

/* An arena's fields lie alike around its bins in every release. */
enum {
    BINS = 127,
    BIN_BYTES = 16,
    FAST_BINS = 10,
    FAST_BINS_BEFORE_BINS = 96,
    TOP_BEFORE_BINS = 16
};
enum { BINS_WITH_FAST_BINS = 112, BINS_WITHOUT = 24, BINS_BEFORE_2_27 = 104 };

/* The heaps of the other arenas are aligned to their largest size. */
enum { USUAL_HEAP_SHIFT = 26 };

/* Among an arena's flags, which follow its lock. */
enum { IS_NOT_CONTIGUOUS = 2 };

/* What follows the bins. */
struct arena_tail {
    uint64_t bin_map[2], next, next_free, threads, bytes, max_bytes;
};

enum { MAX_COPIES = 16 }; /* of the library in one process, as dlmopen allows */

/* Where one copy counts its mapped chunks and their bytes. */
struct mapped_counters {
    uint64_t count, bytes;
};

struct glibc {
    struct heap heap;
    uint64_t main_arena;
    unsigned bins_offset;
    /* Of `mp_`, its settings and counters. Both are 0 if that was not found. */
    uint64_t settings, first_break;
    /* A mapped chunk does not say which copy made it, so the first copy has those of all. */
    struct mapped_counters mapped[MAX_COPIES];
    bool leaves_mapped_chunks;
    uint64_t foreign_break; /* where the heap of another copy starts, if that one has the break */
    unsigned copies;
    bool has_no_caches;      /* as before 2.26, and as the malloc of libc_malloc_debug.so */
    bool lacks_thread_count; /* an arena's tail has no `threads`, as before 2.23 */
};

struct glibc_settings {
    bool is_known;
    uint64_t mmap_threshold, mapped_count, mapped_bytes, first_break;
};

static inline const struct glibc *glibc_of(const struct heap *heap)
{
    return (const struct glibc *)heap;
}

static inline uint64_t arena_bytes(const struct glibc *glibc)
{
    return glibc->bins_offset + BINS * BIN_BYTES + sizeof(struct arena_tail) -
           (glibc->lacks_thread_count ? sizeof(uint64_t) : 0);
}

static inline bool has_fast_bins(const struct glibc *glibc)
{
    return glibc->bins_offset != BINS_WITHOUT;
}

/* Puts the members of a tail that was read as it lies in their places. */
static inline void arena_tail_adjust(const struct glibc *glibc, struct arena_tail *tail)
{
    if (glibc->lacks_thread_count) {
        tail->max_bytes = tail->bytes;
        tail->bytes = tail->threads;
        tail->threads = 0;
    }
}

static inline uint64_t chunk_size(uint64_t header)
{
    return header & ~(uint64_t)CHUNK_FLAGS;
}
