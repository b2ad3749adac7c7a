/* Copies the profiler's tables out of a process without interpreting them, so that a pause stays
 * short. These functions call memory_want() on the reader's memory, and allocate nothing
 * themselves. */
#pragma once

#include "heap/jemalloc/prof/records.h"

/* Asks for every page that prof_walk() will read, one level of pointers at a time, so that the
 * pages come in large batches. Unless `thorough`, it skips what only the gctxs' trees lead to.
 * Those trees are slow to follow, and matter only while a thread is resizing its bt2tctx. */
void prof_prefetch(struct reader reader, bool thorough);

/* Asks for the tctxs at these addresses, and for their gctxs and tdatas. */
void prof_prefetch_records(struct reader reader, const u64_vec *records);

/* Returns whether the locks that are held now would keep a walk from being proved complete.
 * `reads_stacks` says whether that walk will read bt2gctx too, as prof_walk() does and
 * prof_walk_news() does not. */
bool prof_is_busy(struct reader reader, bool reads_stacks);

/* Asks for the pages that prof_walk_news() will read: all tdatas and tctxs, but only the gctxs of
 * tctxs that were made since prof_learn() filled `learned`. */
void prof_prefetch_news(struct reader reader, const struct prof_tables *learned);
