/* What a walk has seen: the walk_*.c files fill it, and judge.c says what it proves. */
#pragma once

#include "heap/jemalloc/prof/records.h"
#include "target/page_cache.h"

struct thread_state {
    uint64_t discrim;
    uint64_t expected;  /* records, by its table's own count */
    uint64_t found;     /* records that name it, by either route */
    uint64_t bad_cells; /* of its table: malformed, missing or too many */
    bool locked;        /* so its table and its counters may be in mid-update */
    bool in_tree;       /* the tree of threads led to it, and not only a record */
    bool is_lost;       /* its own record is unreadable or malformed */
};

struct walk {
    struct reader reader;
    struct prof_tables *tables;
    VEC(struct thread_state) threads; /* beside the tables' */
    struct map thread_of_tdata;
    /* The stacks that bt2gctx lists come first in the tables, by address; the map has the rest.
     */
    size_t listed_stacks, next_stack;
    struct map stack_of_gctx;
    u64_vec listed;   /* tctx in the threads' tables */
    u64_vec linked;   /* tctx in the stacks' trees */
    u64_vec expanded; /* live tctx, whose links are in `linked` */
    u64_vec stack_locks;
    struct map known_locks;
    /* While it defers stacks, each record's gctx waits here, and that of a dropped one in the next.
     */
    bool defers_stacks;
    u64_vec wanted, wanted_in_vain;
    bool by_threads_alone;      /* bt2gctx and the stacks' trees are not read */
    struct page_cache *scratch; /* or null */
    uint64_t cells_left;        /* of the limit on all tables together */
    bool tree_is_sound;         /* that of the threads */
    bool someone_wants_bt2gctx; /* a thread holds its lock, or waits for it */
    bool too_large;             /* a limit cut the walk short */
    enum verdict bt2gctx_verdict;
    struct ckh bt2gctx;
    /* Any of these four keeps the route through the stacks from being proved whole. */
    uint64_t bad_stack_cells; /* of bt2gctx: malformed, missing, too many, or leading to no stack */
    uint64_t unlisted_stacks; /* that a record names and bt2gctx lacks */
    uint64_t bad_links;       /* in the stacks' trees, that lead to no sound record */
    uint64_t unlinked;        /* live records that no stack's tree leads to */
    /* These two are records whose memory is not counted. */
    uint64_t bad_counters;  /* that no sampling could have given, or that name the wrong thread */
    uint64_t empty_records; /* listed but without objects, which jemalloc would have freed */
    uint64_t unreadable;    /* reads that failed: it makes a loss "missing" and not "overwritten" */
};

/* Near enough to the size class, for a figure that is only subtracted from the heap's total. */
uint64_t walk_rounded_size(uint64_t size);
/* Returns how many cells are malformed, missing or too many. */
uint64_t walk_read_table(struct walk *walk, const struct ckh *ckh, u64_vec *addresses,
                         bool holds_stacks);
/* Keeps a copy of a process small, and has it fetch many pages in each call. */
void walk_fetch_batch(struct walk *walk, const u64_vec *addresses, const uint64_t *next,
                      uint64_t size);
void walk_load_stacks(struct walk *walk, u64_vec *addresses);
void walk_listed_stacks(struct walk *walk);
uint32_t walk_stack_of(struct walk *walk, uint64_t gctx);
/* The records come out in address order, without their stacks. */
void walk_listed_records(struct walk *walk);
void walk_other_records(struct walk *walk, const u64_vec *hints);
size_t walk_count_unlinked(const struct walk *walk);

/* Sets the tables' `complete`, `damage` and notes. */
void prof_judge(const struct walk *walk);
