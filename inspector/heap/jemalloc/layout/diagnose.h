/* Determines the state of a jemalloc's profiler. */
#pragma once

#include "heap/jemalloc/layout/rank.h"

/* Returns whether the profiler is on, off, not built, damaged and so on. `trial` is the layout that
 * rank_layouts() chose. */
enum profiling diagnose_profiling(const struct search *search, const struct trial *trial);
