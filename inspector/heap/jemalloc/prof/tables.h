/* The raw content of one jemalloc's profiler tables. */
#pragma once

#include "base/intern.h"
#include "heap/heap.h"
#include "profile/sampling.h"

struct counters {
    uint64_t objects, bytes;
    uint64_t shifted_unbiased_objects, unbiased_bytes; /* 5.3 and later; eight times the count */
};

struct prof_thread {
    uint64_t tdata, uid, discrim;
    uint64_t next_uid; /* of the next record that it makes */
    const char *name;  /* "" if it has none */
    bool attached, expired;
    bool is_inactive; /* thread.prof.active is false */
};

struct prof_stack {
    uint64_t gctx;
    uint32_t first_frame, depth;
};

/* One tctx: what one thread allocated from one stack. */
struct prof_record {
    uint64_t tctx;
    uint32_t uid;   /* its low half */
    uint32_t stack; /* NONE if it was lost */
    uint32_t thread;
    uint32_t accumulated; /* an index plus one, or 0 for none */
    struct counters live;
};

struct known_record {
    uint64_t tctx;
    uint32_t uid, stack, thread;
};

struct prof_tables {
    struct samples samples;
    VEC(struct prof_thread) threads;
    struct intern names;
    VEC(struct prof_stack) stacks;
    VEC(struct prof_record) records;
    VEC(struct counters) accumulated;
    /* Stacks share most of their return addresses, so frames are indexes into these. */
    u64_vec addresses;
    struct map index_of_address;
    u32_vec frames;
    VEC(struct weights) weights; /* empty, or one for each record; zero where there is none */

    uint32_t frame_limit;
    bool has_unbiased, large_sizes_in_pages;
    bool samples_first; /* the very first allocation was sampled whatever the period */
    bool started_late;  /* sampling was off when the program began */

    u64_vec hash_tables; /* the addresses of their cells */
    /* In tables that were learned ahead of a pause, these stand in for the records. */
    VEC(struct known_record) known;
    struct map thread_of_tdata;
};

static inline const struct prof_tables *tables_of(const struct samples *samples)
{
    return (const struct prof_tables *)samples;
}

static inline uint32_t tables_address(struct prof_tables *tables, uint64_t address)
{
    uint32_t *index = map_at(&tables->index_of_address, address);
    if (*index == NONE) {
        *index = (uint32_t)tables->addresses.len;
        vec_push(&tables->addresses, address);
    }
    return *index;
}

static inline struct counters tables_accumulated(const struct prof_tables *tables,
                                                 const struct prof_record *record)
{
    return record->accumulated ? vec_at(&tables->accumulated, record->accumulated - 1)
                               : (struct counters){0};
}

void tables_free(struct prof_tables *tables);

/* Keeps the records that `earlier` has too, with the same stack. In a process that ran on, any
 * other may have been freed and reused while it was read. */
void tables_keep_confirmed(struct prof_tables *tables, const struct prof_tables *earlier);
