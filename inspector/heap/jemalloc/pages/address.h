#pragma once

#include "heap/heap.h"
#include "profile/objects.h"

struct place address_find(const struct heap *heap, const struct memory *memory, uint64_t address);
