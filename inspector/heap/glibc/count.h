#pragma once

#include "heap/heap.h"
#include "model/census.h"

void glibc_count(const struct heap *heap, const struct memory *memory, struct census *census);
