/* Learns the offsets in an arena from what points where. They change with the release, the page
 * size, the quantum and the C library, so no table could list them. */
#pragma once

#include "heap/jemalloc/layout/layout.h"

/* The place in the first arena's block of the first pointer to its base, or 0. The arena starts
 * below it. */
uint64_t arena_find_base_pointer(const struct memory *memory, uint64_t address_in_block);

/* What an arena shows of its release. */
enum arena_kind { ARENA_UNKNOWN, ARENA_WITH_PAGE_ALLOCATOR, ARENA_OF_5_2, ARENA_OF_5_1 };

struct arena_offsets {
    enum arena_kind kind;
    int32_t at[FIELDS]; /* only ARENA_CACHES to BASE_ALLOCATED */
};

/* `module` holds jemalloc's code and globals. It leaves ARENA_CACHES to the next function. */
struct arena_offsets infer_arena(const struct memory *memory, uint64_t arenas, struct range module,
                                 unsigned machine);

/* For a layout that has the rest. ABSENT while no arena has a cache. */
int32_t infer_cache_ring(struct reader reader);
