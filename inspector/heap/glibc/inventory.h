/* Lists glibc's objects for the graph. */
#pragma once

#include "heap/heap.h"
#include "heap/inventory.h"

/* The `take_inventory` of glibc's row. */
void glibc_take_inventory(const struct heap *heap, const struct memory *memory,
                          struct inventory *inventory);
