#include "jemalloc/arenas.h"

enum { MOST_BLOCKS = 1 << 12, MOST_CACHES = 1 << 18, CHUNK = 512, MOST_CACHED = 1 << 16 };
enum { LARGEST_CACHED_5_3_0 = 8 << 20, PAGES_IN_LARGEST_CACHED_5_3_1 = 8 };

static uint64_t member(struct reader reader, uint64_t address, enum field field)
{
    return layout_has(reader.layout, field) && address
               ? memory_pointer(reader.memory, address + layout_offset(reader.layout, field))
               : 0;
}

bool arena_recognize(struct reader reader, uint64_t address)
{
    uint64_t base = is_pointer(address) ? member(reader, address, ARENA_BASE) : 0;
    uint64_t block = is_pointer(base) ? member(reader, base, BASE_BLOCKS) : 0;
    bool holds_arena = false, holds_base = false;
    for (size_t i = 0; block && i < MOST_BLOCKS; i++, block = member(reader, block, BLOCK_NEXT)) {
        uint64_t size = member(reader, block, BLOCK_SIZE);
        if (!is_pointer(block) || !size || (block | size) % 4096 || size >= ADDRESS_LIMIT)
            return false;
        holds_arena |= address - block < size;
        holds_base |= base - block < size;
    }
    return holds_arena && holds_base && !block;
}

struct visit {
    const struct heap *heap;
    const struct arena_visitor *visitor;
    unsigned arena;
    size_t caches;
    bool whole;
};

static void visit_bin(struct visit *self, uint64_t bin, unsigned size_class)
{
    struct reader reader = self->heap->reader;
    const struct layout *layout = reader.layout;
    uint8_t bytes[MOST_RECORD_BYTES] = {0};
    if (!memory_read(reader.memory, bin, bytes, layout_offset(layout, BIN_SIZE))) {
        self->whole = false;
        return;
    }
    uint64_t first = layout_get(layout, bytes, BIN_STACK_HEAD, 8);
    uint64_t count = (uint16_t)(layout_get(layout, bytes, BIN_LOW_BITS_EMPTY, 2) - first) / 8;
    if (layout_has(layout, BIN_NCACHED)) {
        count = layout_get(layout, bytes, BIN_NCACHED, 4);
        first = layout_get(layout, bytes, BIN_AVAIL, 8) - 8 * count;
    }
    if (!size_class && self->visitor->own)
        self->visitor->own(self->visitor->context, first);
    uint64_t pointers[CHUNK];
    for (uint64_t done = 0; done < count; done += CHUNK) {
        size_t step = MIN(CHUNK, count - done);
        if (count > MOST_CACHED ||
            !memory_read(reader.memory, first + 8 * done, pointers, 8 * step)) {
            self->whole = false;
            return;
        }
        for (size_t i = 0; self->visitor->cached && i < step; i++)
            self->visitor->cached(self->visitor->context, self->heap->class_size[size_class],
                                  pointers[i]);
    }
}

static void visit_cache(struct visit *self, uint64_t descriptor)
{
    const struct heap *heap = self->heap;
    const struct layout *layout = heap->reader.layout;
    uint64_t bins = member(heap->reader, descriptor, CACHE_BINS);
    uint64_t large_bins = member(heap->reader, descriptor, CACHE_BINS_LARGE);
    /* Bins beyond those in use are zeros. */
    uint64_t largest = layout_has(layout, BIN_INFO)
                           ? PAGES_IN_LARGEST_CACHED_5_3_1 * heap->page_size
                       : large_bins ? UINT32_MAX
                                    : LARGEST_CACHED_5_3_0;
    for (unsigned i = 0; self->whole && i < heap->classes && heap->class_size[i] <= largest; i++) {
        bool apart = large_bins && i >= heap->small_classes;
        uint64_t index = apart ? i - heap->small_classes : i;
        visit_bin(self, (apart ? large_bins : bins) + index * layout_offset(layout, BIN_SIZE), i);
    }
}

static void visit_caches(struct visit *self, uint64_t arena)
{
    struct reader reader = self->heap->reader;
    uint64_t first = member(reader, arena, ARENA_CACHES), checkpoint = 0;
    for (uint64_t cache = first, steps = 1; cache; steps++) {
        visit_cache(self, cache);
        cache = member(reader, cache, CACHE_NEXT);
        if (cache == first)
            return;
        /* A ring that misses its start comes back to a checkpoint, set at each power of two. */
        if (!cache || cache == checkpoint || ++self->caches > MOST_CACHES || !self->whole) {
            self->whole = false;
            return;
        }
        if (!(steps & (steps - 1)))
            checkpoint = cache;
    }
}

static void visit_arena(struct visit *self, uint64_t arena)
{
    struct reader reader = self->heap->reader;
    const struct arena_visitor *visitor = self->visitor;
    uint64_t base = member(reader, arena, ARENA_BASE), used = 0;
    uint64_t block = member(reader, base, BASE_BLOCKS);
    for (size_t i = 0; block && i < MOST_BLOCKS; i++, block = member(reader, block, BLOCK_NEXT)) {
        uint64_t size = member(reader, block, BLOCK_SIZE) % (1ULL << 40);
        used += size - MIN(size, member(reader, block, BLOCK_UNUSED));
        if (visitor->block)
            visitor->block(visitor->context, (struct range){block, block + size});
    }
    /* Without statistics both counters stay 0, and the blocks themselves have to tell. */
    uint64_t counted = member(reader, base, BASE_ALLOCATED);
    uint64_t internal = member(reader, arena, ARENA_INTERNAL) % (1ULL << 48);
    if (visitor->arena)
        visitor->arena(visitor->context, self->arena,
                       (counted ? MIN(counted, used) : used) + internal, internal);
    visit_caches(self, arena);
}

bool arenas_each(const struct heap *heap, const struct arena_visitor *visitor)
{
    struct reader reader = heap->reader;
    uint64_t arenas[MOST_ARENAS];
    if (!layout_has_all(reader.layout, ARENA_CACHES, BIN_INFO) ||
        !memory_read(reader.memory, reader.layout->root[ROOT_ARENAS], arenas, sizeof arenas))
        return false;
    struct visit self = {.heap = heap, .visitor = visitor};
    bool whole = arenas[0];
    for (; self.arena < MOST_ARENAS; self.arena++) {
        if (!arenas[self.arena])
            continue;
        self.whole = arena_recognize(reader, arenas[self.arena]);
        if (self.whole)
            visit_arena(&self, arenas[self.arena]);
        whole &= self.whole;
    }
    return whole;
}
