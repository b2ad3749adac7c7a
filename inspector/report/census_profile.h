/* A census as a profile, so that pprof, flame graphs, `diff` and `trend` work on it. */
#pragma once

#include "report/memory_summary.h"

/* Starts a profile whose stacks are "arena; state; size class", from the root. Where there are
 * several heaps, each stack starts with the heap's name. Unbacked address space is no memory, so it
 * has the sample type `retained_space` to itself. */
void census_to_profile(const struct memory_summary *summary, struct profile *profile);
