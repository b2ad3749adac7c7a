/* Says what state the profiler of a jemalloc is in. */
#pragma once

#include "heap/jemalloc/layout/rank.h"

enum profiling diagnose_profiling(const struct search *search, const struct trial *trial);
