/* Turns the profiler's counters of sampled objects into estimates for the whole heap. */
#pragma once

#include "heap/allocator.h"
#include "heap/jemalloc/prof/tables.h"

/* Implements `add_to_profile` of struct profiler: appends one sample for each record, with the
 * notes that apply. `samples` must be part of a struct prof_tables. Its frames move into the
 * profile, so this can be called only once for it. */
void estimate_into(const struct heap *heap, struct samples *samples,
                   const struct sample_labels *labels, struct profile *profile);

/* Returns whether the estimate may be too high by more than `share` (0 to 1) of the total. 5.3.1
 * rounds large objects to pages but counts their unbiased bytes by size class, which cannot be
 * undone for a record that mixes sizes. */
bool estimate_may_overcount(const struct prof_tables *tables, double share);
