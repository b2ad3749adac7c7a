#pragma once

#include "jemalloc/extents.h"

/* The usable bytes of all objects. Beyond a few thousand extents it is an estimate from a sample of
 * the pages, so its cost hardly grows with the heap. False if the page map is damaged. */
bool allocated_estimate(const struct heap *heap, double *bytes, bool *is_exact);
