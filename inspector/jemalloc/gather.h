/* Copying the profiler's tables out of a process, as opposed to understanding them. */
#pragma once

#include "jemalloc/records.h"

/* Asks the reader's memory for every page that prof_walk will read, a level at a time, so that they
 * come in large batches. It allocates nothing. Unless `thorough`, it leaves out what only the
 * stacks' trees lead to, which is slow and matters only while a thread resizes its table. */
void prof_gather(struct reader reader, bool thorough);

/* A quick look at the locks: true if a walk now could not be proved complete. */
bool prof_is_busy(struct reader reader);

/* For a process that is not stopped: lists the tctx in each thread's table, reading again until the
 * table held still. False if some table never did. */
bool prof_list_running(struct reader reader, u64_vec *records);
