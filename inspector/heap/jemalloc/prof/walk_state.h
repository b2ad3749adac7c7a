/* What a walk has seen: walk.c fills it, and judge.c says what it proves. */
#pragma once

#include "heap/jemalloc/prof/records.h"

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

/* Sets the tables' `complete`, `damage` and notes. */
void prof_judge(const struct walk *walk);
