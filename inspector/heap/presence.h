/* Estimates how much of an allocator's free memory has pages behind it. */
#pragma once

#include "base/memory.h"

/* The bytes of the ranges that lie in pages with data, from a sample of at most `max_probes` pages.
 * Many a core stores zeros for a page that was not in memory, and a process maps the kernel's page
 * of zeros where it was only read. So a page of zeros does not count. */
uint64_t presence_estimate(const struct memory *memory, const range_vec *ranges,
                           uint64_t max_probes);
