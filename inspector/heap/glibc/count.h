#pragma once

#include "heap/census.h"
#include "heap/heap.h"

void glibc_count(const struct heap *heap, const struct memory *memory, struct census *census);

/* The states of glibc's chunks. */
extern const struct census_terms glibc_terms;
