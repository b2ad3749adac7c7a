#include "heap/jemalloc/pages/arenas.h"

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
    const struct extent_reader *pages;
    const struct arena_visitor *visitor;
    unsigned arena;
    size_t caches;
    bool whole;
};

static void visit_bin(struct visit *self, uint64_t bin, unsigned size_class)
{
    struct reader reader = self->pages->reader;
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
            self->visitor->cached(self->visitor->context, self->pages->class_size[size_class],
                                  pointers[i]);
    }
}

static void visit_cache(struct visit *self, uint64_t bins, uint64_t large_bins)
{
    const struct extent_reader *pages = self->pages;
    const struct layout *layout = pages->reader.layout;
    self->caches++;
    /* Bins beyond those in use are zeros. */
    uint64_t largest = layout->quirks.caches_few_large_sizes
                           ? PAGES_IN_LARGEST_CACHED_5_3_1 * pages->page_size
                       : large_bins ? UINT32_MAX
                                    : LARGEST_CACHED_5_3_0;
    for (unsigned i = 0; self->whole && i < pages->classes && pages->class_size[i] <= largest;
         i++) {
        bool apart = large_bins && i >= pages->small_classes;
        uint64_t index = apart ? i - pages->small_classes : i;
        visit_bin(self, (apart ? large_bins : bins) + index * layout_offset(layout, BIN_SIZE), i);
    }
}

static void visit_caches(struct visit *self, uint64_t arena)
{
    struct reader reader = self->pages->reader;
    uint64_t first = member(reader, arena, ARENA_CACHES), checkpoint = 0;
    for (uint64_t cache = first, steps = 1; cache; steps++) {
        visit_cache(self, member(reader, cache, CACHE_BINS),
                    member(reader, cache, CACHE_BINS_LARGE));
        cache = member(reader, cache, CACHE_NEXT);
        if (cache == first)
            return;
        /* A ring that misses its start comes back to a checkpoint, set at each power of two. */
        if (!cache || cache == checkpoint || self->caches > MOST_CACHES || !self->whole) {
            self->whole = false;
            return;
        }
        if (!(steps & (steps - 1)))
            checkpoint = cache;
    }
}

/* The stacks of a cache's bins follow one another in a single allocation. */
static bool bins_follow(const struct layout *layout, const uint8_t *bin, const uint8_t *next)
{
    enum field pointer = layout_has(layout, BIN_AVAIL) ? BIN_AVAIL : BIN_STACK_HEAD;
    uint64_t ends[2];
    for (size_t i = 0; i < 2; i++, bin = next) {
        ends[i] = layout_get(layout, bin, pointer, 8);
        if (pointer == BIN_STACK_HEAD)
            ends[i] += (uint16_t)(layout_get(layout, bin, BIN_LOW_BITS_EMPTY, 2) - ends[i]);
    }
    return is_pointer(ends[0]) && is_pointer(ends[1]) && ends[1] > ends[0] &&
           ends[1] - ends[0] < 1 << 15;
}

struct storage_search {
    struct visit *visit;
    uint64_t next; /* the words before this belong to a cache that was found */
};

/* Whether `count` bins start here. */
static bool are_bins(struct reader reader, uint64_t address, size_t count)
{
    uint8_t bytes[2 * MOST_RECORD_BYTES];
    size_t size = layout_offset(reader.layout, BIN_SIZE);
    for (size_t i = 0; i + 1 < count; i++)
        if (!memory_read(reader.memory, address + i * size, bytes, 2 * size) ||
            !bins_follow(reader.layout, bytes, bytes + size))
            return false;
    return true;
}

static bool find_cache(void *context, uint64_t address, const uint64_t *words)
{
    struct storage_search *search = context;
    const struct extent_reader *pages = search->visit->pages;
    const struct layout *layout = pages->reader.layout;
    bool is_split = layout_has(layout, BIN_AVAIL);
    uint64_t bins = address - layout_offset(layout, is_split ? BIN_AVAIL : BIN_STACK_HEAD);
    uint64_t end = bins + pages->small_classes * layout_offset(layout, BIN_SIZE),
             large_bins = is_split ? end : 0;
    if (address < search->next || !is_pointer(words[0]) ||
        !are_bins(pages->reader, bins, pages->small_classes))
        return true;
    while (is_split && large_bins < end + 256 && !are_bins(pages->reader, large_bins, 4))
        large_bins += 8;
    visit_cache(search->visit, bins, large_bins);
    search->next = end + 1024;
    return true;
}

/* A build without statistics keeps no list of its caches, but each lies in its thread's TLS. */
static void visit_unlisted_caches(struct visit *self)
{
    const struct target *target = self->pages->target;
    vec_each (thread, &target->threads)
        memory_scan(self->pages->reader.memory, target_thread_storage(target, thread), find_cache,
                    &(struct storage_search){self, 0});
}

static void visit_arena(struct visit *self, uint64_t arena)
{
    struct reader reader = self->pages->reader;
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

bool arenas_each(const struct extent_reader *pages, const struct arena_visitor *visitor)
{
    struct reader reader = pages->reader;
    uint64_t arenas[MOST_ARENAS];
    if (!layout_has_all(reader.layout, ARENA_CACHES, BIN_INFO) ||
        !memory_read(reader.memory, reader.layout->root[ROOT_ARENAS], arenas, sizeof arenas))
        return false;
    struct visit self = {.pages = pages, .visitor = visitor};
    bool whole = arenas[0];
    for (; self.arena < MOST_ARENAS; self.arena++) {
        if (!arenas[self.arena])
            continue;
        self.whole = arena_recognize(reader, arenas[self.arena]);
        if (self.whole)
            visit_arena(&self, arenas[self.arena]);
        whole &= self.whole;
    }
    self.whole = true;
    if (!self.caches)
        visit_unlisted_caches(&self);
    return whole && self.whole;
}
