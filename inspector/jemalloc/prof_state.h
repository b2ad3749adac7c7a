/* What a walk has seen: prof.c fills it, and prof_judge.c says what it proves. */
#pragma once

#include "jemalloc/records.h"

struct thread_state {
    uint64_t discrim, expected, found;
    uint64_t bad_cells;
    bool locked, in_tree, is_lost;
};

struct walk {
    struct reader reader;
    struct snapshot *snapshot;
    VEC(struct thread_state) threads; /* beside the snapshot's */
    struct map thread_of_tdata;
    /* The stacks that bt2gctx lists come first in the snapshot, by address; the map has the rest.
     */
    size_t listed_stacks, next_stack;
    struct map stack_of_gctx;
    u64_vec listed;   /* tctx in the threads' tables */
    u64_vec linked;   /* tctx in the stacks' trees */
    u64_vec expanded; /* live tctx, whose links are in `linked` */
    u64_vec stack_locks;
    uint64_t cells_left;

    bool tree_is_sound, someone_wants_bt2gctx, too_large;
    enum verdict bt2gctx_verdict;
    struct ckh bt2gctx;
    uint64_t bad_stack_cells, unlisted_stacks;
    uint64_t bad_links, unlinked, bad_counters, empty_records, unreadable;
};

/* Sets the snapshot's `complete`, `damage` and notes. */
void prof_judge(const struct walk *walk);
