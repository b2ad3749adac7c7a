/* Turns raw counters into estimates of the whole heap. */
#pragma once

#include "heap/allocator.h"
#include "heap/jemalloc/prof/tables.h"

/* As add_to_profile of struct profiler. */
void estimate_into(const struct heap *heap, struct samples *samples,
                   const struct sample_labels *labels, struct profile *profile);

/* Whether 5.3.1's counters, where they mix large sizes, can be too high by this share of the total.
 */
bool estimate_may_overcount(const struct prof_tables *tables, double share);
