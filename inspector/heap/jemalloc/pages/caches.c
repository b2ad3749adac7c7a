#include "heap/jemalloc/pages/caches.h"

enum {
    CHUNK = 512,               /* pointers that are read at once */
    MAX_STACK_BYTES = 1 << 17, /* the largest plausible stack of one bin */
    MAX_CACHED_SIZE = 1 << 30, /* no bins are expected for larger classes */
    BINS_TO_RECOGNIZE = 8,     /* adjacent bins that other data would hardly imitate */
    MAX_BETWEEN_BINS = 256     /* from the small to the large bins, before 5.3 */
};

/* A cache_bin_t: a stack of `count` pointers, which grows down from `end`. */
struct bin {
    uint64_t end, count;
    /* From 5.3 on, a bin has only 16 bits for its stack's size. Without that bound, any array of
     * rising pointers would read as bins whose stacks have 64 KiB. */
    uint64_t max_bytes;
};

static bool bin_read(struct reader reader, uint64_t address, struct bin *bin)
{
    const struct layout *layout = reader.layout;
    uint8_t bytes[MAX_RECORD_BYTES];
    if (!memory_read(reader.memory, address, bytes, layout_offset(layout, BIN_SIZE)))
        return false;
    if (layout_has(layout, BIN_NCACHED)) {
        *bin = (struct bin){layout_get(layout, bytes, BIN_AVAIL, 8),
                            layout_get(layout, bytes, BIN_NCACHED, 4), MAX_STACK_BYTES};
        return true;
    }
    uint64_t head = layout_get(layout, bytes, BIN_STACK_HEAD, 8);
    uint16_t filled = (uint16_t)(layout_get(layout, bytes, BIN_LOW_BITS_EMPTY, 2) - head);
    *bin = (struct bin){head + filled, filled / 8, UINT16_MAX};
    return true;
}

/* The stacks of a cache's bins follow one another in a single allocation. */
static bool bin_follows(struct bin bin, uint64_t previous_end)
{
    return is_pointer(bin.end) && bin.end >= previous_end &&
           bin.end - previous_end <= bin.max_bytes && bin.count <= (bin.end - previous_end) / 8;
}

static bool are_bins(struct reader reader, uint64_t address, size_t count)
{
    struct bin bin, next;
    if (!bin_read(reader, address, &bin) || !is_pointer(bin.end))
        return false;
    for (size_t i = 1; i < count; i++, bin = next)
        if (!bin_read(reader, address + i * layout_offset(reader.layout, BIN_SIZE), &next) ||
            next.end == bin.end || !bin_follows(next, bin.end))
            return false;
    return true;
}

bool cache_recognize(struct reader reader, uint64_t descriptor)
{
    uint64_t next = is_pointer(descriptor) ? member_read(reader, descriptor, CACHE_NEXT) : 0;
    return is_pointer(next) &&
           are_bins(reader, member_read(reader, descriptor, CACHE_BINS), BINS_TO_RECOGNIZE);
}

static bool visit_pointers(struct reader reader, struct bin bin, uint64_t size,
                           const struct cache_visitor *visitor)
{
    uint64_t pointers[CHUNK];
    for (uint64_t done = 0; done < bin.count; done += CHUNK) {
        size_t step = MIN(CHUNK, bin.count - done);
        if (!memory_read(reader.memory, bin.end - 8 * (bin.count - done), pointers, 8 * step))
            return false;
        for (size_t i = 0; visitor->cached && i < step; i++)
            visitor->cached(visitor->context, size, pointers[i]);
        for (size_t i = 0; visitor->listed && i < step; i++)
            visitor->listed(visitor->context, bin.end - 8 * (bin.count - done - i), size,
                            pointers[i]);
    }
    return true;
}

/* The number of bins depends on the release, on tcache_max and on the thread. So bins are read for
 * as long as their stacks follow one another. A disabled bin is empty. `large_bins` is 0 from 5.3
 * on, where all bins are in one array. */
static bool visit_cache(struct reader reader, uint64_t bins, uint64_t large_bins,
                        const struct cache_visitor *visitor)
{
    const struct size_classes *classes = &reader.layout->classes;
    uint64_t previous_end = 0;
    for (unsigned i = 0; i < classes->count && classes->size[i] <= MAX_CACHED_SIZE; i++) {
        bool is_small = i < classes->small, is_apart = large_bins && !is_small;
        uint64_t address =
            (is_apart ? large_bins : bins) +
            (is_apart ? i - classes->small : i) * layout_offset(reader.layout, BIN_SIZE);
        struct bin bin;
        if (!bin_read(reader, address, &bin) || !bin.end)
            return !is_small;
        bool follows = previous_end ? bin_follows(bin, previous_end)
                                    : is_pointer(bin.end) && bin.count <= MAX_STACK_BYTES / 8;
        if (!follows && bin.count)
            return !is_small;
        if (!i && visitor->stacks)
            visitor->stacks(visitor->context, bin.end - 8);
        previous_end = follows ? bin.end : previous_end;
        if (!visit_pointers(reader, bin, classes->size[i], visitor))
            return false;
    }
    return true;
}

bool caches_each_listed(struct reader reader, uint64_t first, size_t *budget,
                        const struct cache_visitor *visitor)
{
    bool whole = true;
    for (uint64_t cache = first, checkpoint = 0, steps = 1; *budget; steps++, --*budget) {
        whole &= visit_cache(reader, member_read(reader, cache, CACHE_BINS),
                             member_read(reader, cache, CACHE_BINS_LARGE), visitor);
        cache = member_read(reader, cache, CACHE_NEXT);
        /* Brent's cycle detection: a damaged ring that misses its start comes back to the
         * checkpoint, which moves at each power of two. */
        if (cache == first || !cache || cache == checkpoint)
            return whole && cache == first;
        if (!(steps & (steps - 1)))
            checkpoint = cache;
    }
    return false;
}

struct storage_search {
    struct reader reader;
    const struct cache_visitor *visitor;
    uint64_t next; /* the words before this belong to a cache that was found */
    bool whole;
    struct range vanished; /* the TLS that is searched, if its thread may have ended */
};

struct attachment {
    uint64_t bins;
    size_t arena_word;
    bool exists;
};

static bool find_arena(void *context, uint64_t address, const uint64_t *words)
{
    (void)address;
    struct attachment *attachment = context;
    attachment->exists = words[0] == attachment->bins && is_pointer(words[attachment->arena_word]);
    return !attachment->exists;
}

/* Tells the tcache of a thread that vanished in a fork from that of a thread that exited. An
 * exiting thread empties its bins, and clears the pointer to its arena that follows the
 * descriptor's pointers to the bins. */
static bool is_in_use(const struct storage_search *search, uint64_t bins, bool is_split)
{
    const struct layout *layout = search->reader.layout;
    struct attachment attachment = {bins, is_split ? 2 : 1, false};
    struct bin bin;
    for (unsigned i = 0; i < layout->classes.small; i++)
        if (bin_read(search->reader, bins + i * layout_offset(layout, BIN_SIZE), &bin) && bin.count)
            return true;
    memory_scan(search->reader.memory, search->vanished, find_arena, &attachment);
    return attachment.exists;
}

static bool find_cache(void *context, uint64_t address, const uint64_t *words)
{
    struct storage_search *search = context;
    const struct layout *layout = search->reader.layout;
    bool is_split = layout_has(layout, BIN_AVAIL);
    uint64_t bins = address - layout_offset(layout, is_split ? BIN_AVAIL : BIN_STACK_HEAD);
    uint64_t end = bins + layout->classes.small * layout_offset(layout, BIN_SIZE),
             large_bins = is_split ? end : 0;
    if (address < search->next || !is_pointer(words[0]) ||
        !are_bins(search->reader, bins, BINS_TO_RECOGNIZE))
        return true;
    while (is_split && large_bins < end + MAX_BETWEEN_BINS &&
           !are_bins(search->reader, large_bins, 4))
        large_bins += 8;
    if (!search->vanished.end || is_in_use(search, bins, is_split))
        search->whole &= visit_cache(search->reader, bins, large_bins, search->visitor);
    search->next = end + 1024;
    return true;
}

bool caches_each_in_threads(struct reader reader, const struct target *target,
                            const struct cache_visitor *visitor)
{
    struct storage_search search = {reader, visitor, 0, true, {0}};
    vec_each (thread, &target->threads) {
        search.next = 0;
        search.whole &= memory_scan(reader.memory, target_thread_storage(target, thread),
                                    find_cache, &search) ||
                        target->is_live;
    }
    return search.whole;
}

bool caches_each_vanished(struct reader reader, const struct target *target,
                          const struct cache_visitor *visitor)
{
    struct storage_search search = {reader, visitor, 0, true, {0}};
    vec_each (pointer, &target->vanished) {
        search.next = 0;
        search.vanished =
            target_thread_storage(target, &(struct thread){.thread_pointer = *pointer});
        memory_scan(reader.memory, search.vanished, find_cache, &search);
    }
    return search.whole;
}
