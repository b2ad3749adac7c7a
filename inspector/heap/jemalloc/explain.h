/* Says what a jemalloc is, why it has no profile or no census, and what to do about it. */
#pragma once

#include "heap/heap.h"
#include "heap/info.h"

void explain_profiling(const struct heap *heap, struct error *why);
void explain_no_census(const struct heap *heap, struct error *why);
void explain_jemalloc(const struct heap *heap, struct heap_info *info);
