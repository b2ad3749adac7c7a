/* Makes a profile of the sampled allocations of either tcmalloc. */
#pragma once

#include "heap/allocator.h"

extern const struct profiler tcmalloc_profiler;
extern const struct own_frames tcmalloc_frames;
