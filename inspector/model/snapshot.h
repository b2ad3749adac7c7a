/* The raw content of one jemalloc's profiler tables. */
#pragma once

#include "base/intern.h"
#include "base/notes.h"

struct counters {
    uint64_t objects, bytes;
    uint64_t shifted_unbiased_objects, unbiased_bytes; /* 5.3 and later; eight times the count */
};

struct snapshot_thread {
    uint64_t tdata, uid;
    const char *name; /* "" if it has none */
    bool attached, expired;
};

struct snapshot_stack {
    uint64_t gctx;
    uint32_t first_frame, depth;
};

/* One tctx: what one thread allocated from one stack. */
struct snapshot_record {
    uint64_t tctx, uid;
    uint32_t stack; /* NONE if it was lost */
    uint32_t thread;
    struct counters live, accumulated;
};

/* Sums over single objects, where the counters are not good enough. */
struct weights {
    double objects, bytes;
};

struct snapshot {
    VEC(struct snapshot_thread) threads;
    struct intern names;
    VEC(struct snapshot_stack) stacks;
    VEC(struct snapshot_record) records;
    /* Stacks share most of their return addresses, so frames are indexes into these. */
    u64_vec addresses;
    struct map index_of_address;
    u32_vec frames;
    VEC(struct weights) weights; /* empty, or one for each record; zero where there is none */

    uint64_t period; /* 0 if it is not known */
    uint32_t frame_limit;
    bool has_unbiased, accumulates;
    bool rounds_large_to_pages; /* 5.3.1, whose unbiased bytes still assume the old size classes */
    uint64_t table_bytes;       /* what the profiler's own records take from the heap */
    u64_vec tables;             /* the addresses of its hash tables */

    bool complete;   /* no record can be missing */
    uint64_t damage; /* a fingerprint of what was unusable; 0 if nothing was */
    note_vec notes;
};

static inline uint32_t snapshot_address(struct snapshot *snapshot, uint64_t address)
{
    uint32_t *index = map_at(&snapshot->index_of_address, address);
    if (*index == NONE) {
        *index = (uint32_t)snapshot->addresses.len;
        vec_push(&snapshot->addresses, address);
    }
    return *index;
}

void snapshot_free(struct snapshot *snapshot);

/* Keeps the records that `earlier` has too, with the same stack. In a process that ran on, any
 * other may have been freed and reused while it was read. */
void snapshot_keep_confirmed(struct snapshot *snapshot, const struct snapshot *earlier);
