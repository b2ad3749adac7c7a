/* Turns raw counters into estimates of the whole heap. */
#pragma once

#include "model/profile.h"
#include "model/snapshot.h"

/* Adds a sample for each record, in order, with locations that have no mapping yet. `heap` labels
 * the samples where a process has several jemallocs, and is otherwise empty. */
void estimate_into(struct profile *profile, const struct snapshot *snapshot, const char *heap);

/* Rounds estimates into a heap profile's row of `count` values. `carry` has a number for each, and
 * lasts from row to row. */
void estimate_fill_values(int64_t *values, size_t count, struct weights live, struct weights all,
                          double *carry);

/* How many bytes too high the estimate can be, where 5.3.1's counters mix large sizes. */
double estimate_overcount(const struct snapshot *snapshot);

/* Ends with a marker each stack of `limit` frames, from the sample `first` on, and warns. */
void estimate_mark_truncated(struct profile *profile, size_t first, uint32_t limit);
