/* Finds jemalloc's globals by what they look like, in a module that has no symbols. */
#pragma once

#include "heap/jemalloc/layout/instances.h"
#include "heap/jemalloc/prof/records.h"

/* The candidates from one pass over a module's data. */
struct candidates {
    u64_vec tables, unbiased_counts, size_classes;
    pointer_vec pointers; /* that lead out of the module, to a cache line */
    instance_vec instances;
    bool unreadable;
};

void candidates_scan(struct candidates *candidates, const struct memory *memory, struct range part,
                     struct range module);
void candidates_free(struct candidates *candidates);

/* The root of the tree of threads that belongs with the layout's bt2gctx. */
uint64_t shape_find_tdatas(struct reader reader, const struct candidates *candidates);
/* lg_prof_sample of 5.1 or 5.2, where gcc puts it and only if its neighbours agree. */
uint64_t shape_find_old_period(struct reader reader);

enum fitness { NOTHING_TO_FIT, FITS, MISFITS };

/* Follows a few entries of the tables all the way round: from a stack to a tctx, to its thread and
 * back. */
enum fitness shape_fit_tables(struct reader reader);
