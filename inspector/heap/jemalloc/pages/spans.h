#pragma once

#include "heap/heap.h"
#include "heap/inventory.h"

/* Adds each active extent, and what the thread caches take away from them. It is reconciled as a
 * census is. */
void spans_list(const struct heap *heap, const struct memory *memory, struct inventory *inventory);
