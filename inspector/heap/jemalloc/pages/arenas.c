#include "heap/jemalloc/pages/arenas.h"

#include "heap/jemalloc/pages/base.h"

/* Bounds the walk if a ring of tcaches is damaged. */
enum { MAX_CACHES = 1 << 18 };
/* Counters are reduced to this range, so that sums of damaged counters cannot overflow. */
#define MAX_COUNTED_BYTES (1ULL << 48)

bool arena_recognize(struct reader reader, uint64_t address)
{
    uint64_t base = is_pointer(address) ? member_read(reader, address, ARENA_BASE) : 0;
    struct block first;
    return block_read(reader.memory, align_down(base, BLOCK_ALIGNMENT), &first) && !first.next &&
           base < address && range_has(first.pages, address);
}

struct block_sum {
    const struct arena_visitor *visitor;
    uint64_t used;
};

static void add_block(void *context, const struct block *block)
{
    struct block_sum *sum = context;
    sum->used += block->pages.end - block->pages.start - block->unused;
    if (sum->visitor->block)
        sum->visitor->block(sum->visitor->caches.context, block->pages);
}

static bool visit_arena(struct reader reader, unsigned index, uint64_t address,
                        const struct arena_visitor *visitor)
{
    uint64_t base = member_read(reader, address, ARENA_BASE);
    struct block_sum blocks = {visitor, 0};
    bool whole =
        blocks_each(reader.memory, member_read(reader, base, BASE_BLOCKS), add_block, &blocks);
    /* In a build without statistics base_t.allocated stays 0, and the blocks' own sizes are
     * used. */
    uint64_t allocated = member_read(reader, base, BASE_ALLOCATED);
    struct arena arena = {.address = address,
                          .index = index,
                          .internal =
                              member_read(reader, address, ARENA_INTERNAL) % MAX_COUNTED_BYTES,
                          .used_hpa = (uint8_t)member_read(reader, address, ARENA_USED_HPA)};
    arena.metadata = (allocated ? MIN(allocated, blocks.used) : blocks.used) + arena.internal;
    for (enum extent_state state = EXTENT_ACTIVE; state <= EXTENT_RETAINED; state++)
        arena.counted[state] = (member_read(reader, address, (enum field)(ARENA_ACTIVE + state))
                                << reader.layout->map.lg_page) %
                               MAX_COUNTED_BYTES;
    if (visitor->arena)
        visitor->arena(visitor->caches.context, &arena);
    return whole;
}

struct arenas_read arenas_each(struct reader reader, const struct target *target,
                               const struct arena_visitor *visitor)
{
    uint64_t arenas[MAX_ARENAS];
    bool knows_bins = layout_has_all(reader.layout, CACHE_NEXT, BIN_INFO);
    if (!layout_has_all(reader.layout, ARENA_CACHES, BASE_ALLOCATED) ||
        !memory_read(reader.memory, reader.layout->root[ROOT_ARENAS], arenas, sizeof arenas))
        memset(arenas, 0, sizeof arenas);

    struct arenas_read read = {arenas[0], knows_bins};
    size_t budget = MAX_CACHES;
    bool rings_suffice = true;
    for (unsigned i = 0; i < MAX_ARENAS; i++) {
        if (!arenas[i])
            continue;
        uint64_t threads; /* nthreads[0], the first member of arena_t */
        bool is_arena = memory_uint(reader.memory, arenas[i], 4, &threads) &&
                        arena_recognize(reader, arenas[i]);
        read.arenas &= is_arena && visit_arena(reader, i, arenas[i], visitor);
        uint64_t ring = is_arena && knows_bins ? member_read(reader, arenas[i], ARENA_CACHES) : 0;

        if (ring)
            read.caches &= caches_each_listed(reader, ring, &budget, &visitor->caches);
        rings_suffice &= ring || !threads;
    }
    if (knows_bins && !(rings_suffice && read.arenas))
        read.caches &= caches_each_in_threads(reader, target, &visitor->caches);
    if (knows_bins)
        read.caches &= caches_each_vanished(reader, target, &visitor->caches);
    return read;
}
