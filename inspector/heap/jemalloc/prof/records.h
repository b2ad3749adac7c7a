/* Reads the profiler's records one at a time, and checks each for the shape that jemalloc gives it.
 *
 * A gctx (prof_gctx_t) is one stack, and a tdata (prof_tdata_t) is one thread. A tctx (prof_tctx_t)
 * holds the counters of what one thread allocated from one stack. A ckh (ckh_t) is a cuckoo hash
 * table: the global bt2gctx lists the gctxs, and each tdata's bt2tctx lists its tctxs. */
#pragma once

#include "heap/jemalloc/layout/layout.h"
#include "heap/jemalloc/prof/tables.h"

enum read_status { SOUND, UNREADABLE, MALFORMED };

/* The limits bound the work on damaged tables. A cell of a ckh is a key and a data pointer. */
enum { MAX_FRAMES = 4096, MAX_THREADS = 1 << 20, MAX_RECORDS = 1 << 24, CELL_BYTES = 16 };

struct ckh {
    uint64_t count, cells; /* how many cells are used, and how many there are */
    uint64_t tab, hash;    /* the addresses of the cells and of the hash function */
    bool is_smallest;      /* the table cannot shrink */
};

struct gctx {
    uint64_t lock, tctxs; /* the addresses of its mutex and of the root of its tree of tctxs */
    uint32_t depth;
};

struct tctx {
    uint64_t tdata, gctx, thr_uid, thr_discrim, uid, left, right;
    struct counters live, accumulated;
    bool is_initializing;
    bool may_be_empty; /* jemalloc has a reason to keep it without objects */
};

struct tdata {
    uint64_t lock, uid, discrim, left, right, next_uid;
    uint64_t name; /* the address of the thread's name, or 0 */
    struct ckh bt2tctx;
    bool attached;      /* the thread has not exited */
    bool expired;       /* prof.reset has discarded its counts */
    bool is_inactive;   /* thread.prof.active is false */
    bool is_red;        /* its colour in the tree `tdatas` */
    bool wants_bt2gctx; /* `enq`: the thread holds or awaits bt2gctx_mtx; true if unknown */
};

/* Returns whether the tctx contributes to a profile. */
static inline bool tctx_counts(const struct tctx *tctx)
{
    return tctx->live.objects || tctx->accumulated.objects;
}

/* The _parse functions decode a local copy of a record, and return whether it is sound. The _read
 * functions fetch the record from the target first. The result may be used only if the record is
 * sound. */
bool ckh_parse(const struct layout *layout, const uint8_t *bytes, struct ckh *ckh);
enum read_status ckh_read(struct reader reader, uint64_t address, struct ckh *ckh);
enum read_status gctx_read(struct reader reader, uint64_t address, struct gctx *gctx);
bool tctx_parse(const struct layout *layout, const uint8_t *bytes, struct tctx *tctx);
enum read_status tctx_read(struct reader reader, uint64_t address, struct tctx *tctx);
enum read_status tdata_read(struct reader reader, uint64_t address, struct tdata *tdata);

/* Returns how many bytes of a tdata tdata_read() reads. */
size_t tdata_bytes(const struct layout *layout);

/* Returns whether sampling at this period could have produced these counters. A `period` of 0 means
 * unknown. */
bool counters_are_possible(const struct layout *layout, struct counters counters, uint64_t period);

/* Returns whether the malloc_mutex_t at `mutex` is held. A mutex that cannot be read counts as
 * held. */
bool mutex_is_held(struct reader reader, uint64_t mutex);

/* Calls `visit` for each used cell, until it returns false. Cells that cannot be read are skipped,
 * and the result is then false. */
bool ckh_each(struct reader reader, const struct ckh *ckh,
              bool (*visit)(void *context, uint64_t key, uint64_t data), void *context);

/* Calls `visit` for each sound tdata in the tree `tdatas`, and allocates nothing. Returns whether
 * the tree is a valid red-black tree. One that is damaged or in mid-rotation is not, and may hide
 * threads. */
bool tdatas_each(struct reader reader,
                 void (*visit)(void *context, uint64_t address, const struct tdata *tdata),
                 void *context);

/* Whether sampling is off in each thread, as prof_thread_active_init:false leaves it. */
bool threads_are_inactive(struct reader reader);

/* Returns opt_prof_bt_max, or DEFAULT_FRAME_LIMIT if that cannot be read. */
uint32_t frame_limit_read(struct reader reader);

/* Returns the mean number of bytes between samples, or 0 if it is unknown. Before 5.3, the layout's
 * assumed period is the last resort. */
uint64_t period_read(struct reader reader);

/* Returns the period for which prof_shifted_unbiased_cnt starts with these UNBIASED_COUNTS_CHECKED
 * words, or 0 if there is none. */
uint64_t period_of_unbiased_counts(const uint64_t *words);
enum { UNBIASED_COUNTS_CHECKED = 24 };
