/* The census of a jemalloc. These are functions of struct allocator. */
#pragma once

#include "heap/census.h"
#include "heap/heap.h"

void census_prefetch(const struct heap *heap, const struct memory *memory);
void census_count(const struct heap *heap, const struct memory *memory, struct census *census);
