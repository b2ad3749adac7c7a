/* The private state of a walk over the profiler's tables. The walk_*.c files fill it in, and
 * validate.c decides whether it proves the result complete. */
#pragma once

#include "heap/jemalloc/prof/records.h"
#include "target/page_cache.h"

struct thread_state {
    uint64_t discrim;
    uint64_t expected;  /* tctxs, by the count in its bt2tctx */
    uint64_t found;     /* tctxs that name it, by either route */
    uint64_t bad_cells; /* in its bt2tctx: malformed, missing or too many */
    bool locked;        /* its lock is held, so its table and counters may be in mid-update */
    bool in_tree;       /* `tdatas` led to it, and not only a tctx */
    bool is_lost;       /* its tdata is unreadable or malformed */
};

struct walk {
    struct reader reader;
    struct prof_tables *tables;
    VEC(struct thread_state) threads; /* indexed like `tables->threads` */
    struct map thread_of_tdata;
    /* The first `listed_stacks` of `tables->stacks` are sorted by address, and the map indexes the
     * rest. `next_stack` is where the next lookup is likely to hit. */
    size_t listed_stacks, next_stack;
    struct map stack_of_gctx;
    u64_vec listed;   /* tctx in the threads' tables */
    u64_vec linked;   /* tctx in the stacks' trees */
    u64_vec expanded; /* live tctx that have been read, so that their links are in `linked` */
    u64_vec stack_locks;
    struct map known_locks;
    /* While this is set, stacks are not read. Instead the gctx of each kept record is appended to
     * `wanted`, and that of each dropped record to `wanted_by_dropped`. */
    bool defers_stacks;
    u64_vec wanted, wanted_by_dropped;
    bool by_threads_alone; /* bt2gctx and the stacks' trees are not read */
    struct page_cache
        *scratch;        /* the cache that the reader reads through, to be kept small; or null */
    uint64_t cells_left; /* of the limit on all tables together */
    bool tree_is_sound;  /* `tdatas` is a valid red-black tree */
    bool someone_wants_bt2gctx; /* a thread holds bt2gctx_mtx, or waits for it */
    bool too_large;             /* a limit cut the walk short */
    enum read_status bt2gctx_status;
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

/* Rounds `size` roughly to its size class. That is close enough for the profiler's own bytes, which
 * are only subtracted from the heap's total. */
uint64_t walk_rounded_size(uint64_t size);

/* Appends the data pointer of each sound cell to `addresses`. `holds_stacks` says that the table is
 * bt2gctx. Returns how many cells are malformed, missing or too many. */
uint64_t walk_read_table(struct walk *walk, const struct ckh *ckh, u64_vec *addresses,
                         bool holds_stacks);

/* Call this before reading the record at `*next`, an element of `addresses`. At the start of each
 * batch it empties the scratch cache and asks for `size` bytes of each record in the batch. That
 * keeps the copy small, and fetches many pages in each system call. */
void walk_fetch_batch(struct walk *walk, const u64_vec *addresses, const uint64_t *next,
                      uint64_t size);

/* Sorts `addresses` and reads the gctx at each into the tables. */
void walk_load_stacks(struct walk *walk, u64_vec *addresses);

/* Reads every gctx that bt2gctx lists. */
void walk_listed_stacks(struct walk *walk);

/* Returns the index of the stack of `gctx`, reading it if need be, or NONE if it is lost. */
uint32_t walk_stack_of(struct walk *walk, uint64_t gctx);

/* Reads every tdata and the tctxs in its bt2tctx. The records come out in address order, without
 * their stacks. */
void walk_listed_records(struct walk *walk);

/* Reads the tctxs that only the gctxs' trees or the `hints` lead to. `hints` may be null. */
void walk_other_records(struct walk *walk, const u64_vec *hints);

/* Returns how many live tctxs are in no gctx's tree. */
size_t walk_count_unlinked(const struct walk *walk);

/* Sets `complete`, `damage` and the notes of `walk->tables->samples` from what the walk saw. */
void prof_validate(const struct walk *walk);
