/* The profiler's records, one at a time, each checked for the shape that jemalloc gives it.
 * A gctx is a stack, a tdata is a thread, and a tctx holds the counters of one such pair. */
#pragma once

#include "heap/jemalloc/layout/layout.h"
#include "heap/jemalloc/prof/tables.h"

enum verdict { SOUND, UNREADABLE, MALFORMED };

enum { MAX_FRAMES = 4096, MAX_THREADS = 1 << 20, MAX_RECORDS = 1 << 24, CELL_BYTES = 16 };

struct ckh {
    uint64_t count, cells, tab, hash;
    bool is_smallest;
};

struct gctx {
    uint64_t lock, tctxs;
    uint32_t depth;
};

struct tctx {
    uint64_t tdata, gctx, thr_uid, thr_discrim, uid, left, right;
    struct counters live, accumulated;
    bool is_initializing, may_be_empty;
};

struct tdata {
    uint64_t lock, uid, discrim, left, right, next_uid;
    uint64_t name; /* its address, or 0 */
    struct ckh bt2tctx;
    bool attached, expired, is_inactive, is_red, wants_bt2gctx;
};

static inline bool tctx_counts(const struct tctx *tctx)
{
    return tctx->live.objects || tctx->accumulated.objects;
}

bool ckh_parse(const struct layout *layout, const uint8_t *bytes, struct ckh *ckh);
enum verdict ckh_read(struct reader reader, uint64_t address, struct ckh *ckh);
enum verdict gctx_read(struct reader reader, uint64_t address, struct gctx *gctx);
bool tctx_parse(const struct layout *layout, const uint8_t *bytes, struct tctx *tctx);
enum verdict tctx_read(struct reader reader, uint64_t address, struct tctx *tctx);
enum verdict tdata_read(struct reader reader, uint64_t address, struct tdata *tdata);
size_t tdata_bytes(const struct layout *layout);

/* Whether sampling at this period could have given these counters. The period may be 0. */
bool counters_are_possible(const struct layout *layout, struct counters counters, uint64_t period);

/* A lock that cannot be read counts as held. */
bool mutex_is_held(struct reader reader, uint64_t mutex);

/* Calls `visit` for each used cell, until it returns false. False if cells were unreadable. */
bool ckh_each(struct reader reader, const struct ckh *ckh,
              bool (*visit)(void *context, uint64_t key, uint64_t data), void *context);

/* Calls `visit` for each thread in the tree, and allocates nothing. True if the tree is a sound
 * red-black tree, which one in mid-rotation is not. */
bool tdatas_each(struct reader reader,
                 void (*visit)(void *context, uint64_t address, const struct tdata *tdata),
                 void *context);

/* Whether sampling is off in each thread, as prof_thread_active_init:false leaves it. */
bool threads_are_inactive(struct reader reader);

uint32_t frame_limit_read(struct reader reader);
/* The mean bytes between samples, or 0 if no root gives it. */
uint64_t period_read(struct reader reader);
/* The period for which prof_shifted_unbiased_cnt starts with these words, or 0. */
uint64_t period_of_unbiased_counts(const uint64_t *words);
enum { UNBIASED_COUNTS_CHECKED = 24 };
