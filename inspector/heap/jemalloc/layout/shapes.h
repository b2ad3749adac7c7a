/* Finds jemalloc's globals by their contents, in a module that has no symbols. */
#pragma once

#include "heap/jemalloc/layout/instances.h"
#include "heap/jemalloc/prof/records.h"

/* The candidates from one pass over a module's data. */
struct candidates {
    u64_vec tables;          /* addresses that look like a ckh_t */
    u64_vec unbiased_counts; /* that look like prof_shifted_unbiased_cnt */
    u64_vec size_classes;    /* that look like sz_index2size_tab */
    pointer_vec pointers;    /* words that point out of the module, at the start of a cache line */
    instance_vec instances;
    bool unreadable; /* part of the data could not be read */
};

/* Overwrites `candidates` with what one pass over `part` finds. `module` is the range of the whole
 * module. The caller frees the result with candidates_free(). */
void candidates_scan(struct candidates *candidates, const struct memory *memory, struct range part,
                     struct range module);
void candidates_free(struct candidates *candidates);

/* Returns the address of the `tdatas` that belongs with the layout's bt2gctx, or 0. It can be found
 * only once some thread has a tdata. */
uint64_t shape_find_tdatas(struct reader reader, const struct candidates *candidates);

/* Returns the address of lg_prof_sample in 5.1 or 5.2, or 0. It is looked for only where gcc puts
 * it, and accepted only if the neighbouring variables look right. */
uint64_t shape_find_old_period(struct reader reader);

enum fitness { NOTHING_TO_FIT, FITS, MISFITS };

/* Tests the layout on a few entries of the profiler's tables, by following each from its gctx to a
 * tctx, to that tctx's tdata, and back. Returns NOTHING_TO_FIT if no entry can be read. */
enum fitness shape_fit_tables(struct reader reader);
