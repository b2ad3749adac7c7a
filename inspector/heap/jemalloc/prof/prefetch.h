/* Copying the profiler's tables out of a process, as opposed to understanding them. */
#pragma once

#include "heap/jemalloc/prof/records.h"

/* Asks the reader's memory for every page that prof_walk will read, a level at a time, so that they
 * come in large batches. It allocates nothing. Unless `thorough`, it leaves out what only the
 * stacks' trees lead to, which is slow and matters only while a thread resizes its table. */
void prof_prefetch(struct reader reader, bool thorough);

/* Asks for these records, and for all that they lead to. */
void prof_prefetch_records(struct reader reader, const u64_vec *records);

/* A quick look at the locks: true if a walk now could not be proved complete. */
bool prof_is_busy(struct reader reader, bool reads_stacks);
/* Only the threads' records, and the stacks of those that were made since prof_learn. */
void prof_prefetch_news(struct reader reader, const struct prof_tables *learned);
