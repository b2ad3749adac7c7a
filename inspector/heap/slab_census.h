/* Counts a map of slabs into a census. */
#pragma once

#include "heap/slabs.h"

/* The states of such a census. The allocator's terms have them in this order. An allocator with one
 * kind of cache ends its terms before the last. */
enum {
    SLAB_CACHED = STATE_LIVE + 1,
    SLAB_VACANT,
    SLAB_PADDING,
    SLAB_IDLE,
    SLAB_UNBACKED,
    SLAB_METADATA,
    SLAB_SHARED,
};

/* An allocator's words for its findings. Each cure is a sentence. */
struct slab_advice {
    const char *slab;   /* In the singular, such as "span". */
    const char *cached; /* The subject of "... hold 3 MiB of freed objects". */
    const char *for_cached, *for_idle;
};

/* Does all that `count` of `struct allocator` must, but for the statistics. */
void slabs_count(const struct slab_map *map, const struct slab_advice *advice,
                 struct census *census);

/* Adds the finding on the free slots in `state`, which lie in slabs of the given name. */
void slabs_add_fragmentation(struct census *census, size_t state, const char *slab);
