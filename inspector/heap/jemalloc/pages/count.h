/* The census of a jemalloc. These are functions of struct allocator. */
#pragma once

#include "heap/census.h"
#include "heap/heap.h"

void census_prefetch(const struct heap *heap, const struct memory *memory);
void census_count(const struct heap *heap, const struct memory *memory, struct census *census);

/* jemalloc's states, by the names that its manual uses. */
extern const struct census_terms jemalloc_terms;
