/* Infers the offsets in arena_t and base_t from the pointers and counters in a real arena. The
 * offsets change with the release, the page size, the quantum and the C library, so no table could
 * list them. */
#pragma once

#include "heap/jemalloc/layout/layout.h"

/* `address_in_block` lies in the first block of a base. Returns the address of the first pointer to
 * that base in the block, or 0. That pointer is a member of the arena, so the arena starts below
 * it. */
uint64_t arena_find_base_pointer(const struct memory *memory, uint64_t address_in_block);

/* What an arena's layout shows about its release. The page allocator, pa_shard_t, came with 5.3. */
enum arena_kind { ARENA_UNKNOWN, ARENA_WITH_PAGE_ALLOCATOR, ARENA_OF_5_2, ARENA_OF_5_1 };

struct arena_offsets {
    enum arena_kind kind;
    int32_t at[FIELDS]; /* only ARENA_CACHES to BASE_ALLOCATED can be other than ABSENT */
};

/* Examines arena 0. `arenas` is the address of jemalloc's array of arenas, `module` is the range of
 * its code and globals, and `machine` is an ELF machine number. Offsets that cannot be inferred are
 * ABSENT. ARENA_CACHES is left to infer_cache_ring(). */
struct arena_offsets infer_arena(const struct memory *memory, uint64_t arenas, struct range module,
                                 unsigned machine);

/* Returns the offset of cache_bin_array_descriptor_ql, the arena's ring of tcaches, or ABSENT while
 * no arena has a tcache. The reader's layout must have the other offsets already. */
int32_t infer_cache_ring(struct reader reader);
