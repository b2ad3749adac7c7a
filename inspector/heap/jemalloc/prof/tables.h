/* A local copy of one jemalloc's profiler tables, with the counters as jemalloc keeps them. walk.h
 * fills it, and estimate.h turns it into a profile. */
#pragma once

#include "base/intern.h"
#include "heap/heap.h"
#include "profile/sampling.h"

/* One half of a prof_cnt_t: either the live or the cumulative counts. */
struct counters {
    uint64_t objects, bytes; /* of the sampled objects themselves */
    /* The estimates that 5.3 keeps. The first is eight times the count. */
    uint64_t shifted_unbiased_objects, unbiased_bytes;
};

/* One tdata. */
struct prof_thread {
    uint64_t tdata, uid, discrim;
    uint64_t next_uid; /* the tctx_uid of the next tctx that it makes */
    const char *name;  /* "" if it has none */
    bool attached, expired;
    bool is_inactive; /* thread.prof.active is false */
};

/* One gctx. */
struct prof_stack {
    uint64_t gctx;
    uint32_t first_frame, depth; /* its part of `frames`, innermost first */
};

/* One tctx: what one thread allocated from one stack. */
struct prof_record {
    uint64_t tctx;
    uint32_t uid;         /* the low half of tctx_uid */
    uint32_t stack;       /* an index into `stacks`, or NONE if the stack was lost */
    uint32_t thread;      /* an index into `threads` */
    uint32_t accumulated; /* an index into `accumulated` plus one, or 0 for none */
    struct counters live;
};

/* What prof_learn() keeps of a tctx: enough to recognize it later and to find its stack. */
struct known_record {
    uint64_t tctx;
    uint32_t uid, stack, thread;
};

struct prof_tables {
    struct samples samples; /* must come first, for tables_of() */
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

    u64_vec hash_tables; /* the address of each ckh's cells */
    /* Only prof_learn() fills these, and it leaves `records` empty. `known` is sorted by
     * address. */
    VEC(struct known_record) known;
    struct map thread_of_tdata;
};

/* Returns the tables that `samples` is the first member of. */
static inline const struct prof_tables *tables_of(const struct samples *samples)
{
    return (const struct prof_tables *)samples;
}

/* Returns the index of a return address in `addresses`, adding the address if it is new. */
static inline uint32_t tables_address(struct prof_tables *tables, uint64_t address)
{
    uint32_t *index = map_at(&tables->index_of_address, address);
    if (*index == NONE) {
        *index = (uint32_t)tables->addresses.len;
        vec_push(&tables->addresses, address);
    }
    return *index;
}

/* Returns the record's cumulative counts, which are zero without prof_accum. */
static inline struct counters tables_accumulated(const struct prof_tables *tables,
                                                 const struct prof_record *record)
{
    return record->accumulated ? vec_at(&tables->accumulated, record->accumulated - 1)
                               : (struct counters){0};
}

/* Frees the contents, and leaves the tables empty. */
void tables_free(struct prof_tables *tables);

/* Keeps only the records that `earlier` has too, with the same thread and stack. In a process that
 * ran on, any other record may have been freed and reused while it was read. */
void tables_keep_confirmed(struct prof_tables *tables, const struct prof_tables *earlier);
