#include "target/page_cache.h"

#include <limits.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/parallel.h"
#include "base/sort.h"
#include "base/units.h"

/* A chunk is 2 MiB, one huge page. The cache holds at most 8 GiB. */
enum { CHUNK_PAGES = 512, CHUNK_BYTES = CHUNK_PAGES * PAGE, MAX_PAGES = 1 << 21 };
/* With fewer chunks to fetch, threads would cost more to start than they save. */
enum { CHUNKS_WORTH_THREADS = 4 };
_Static_assert(CHUNK_PAGES <= IOV_MAX, "a chunk is fetched in one call");

static uint8_t *slot_bytes(const struct page_cache *cache, size_t slot)
{
    return cache->chunks.at[slot / CHUNK_PAGES] + slot % CHUNK_PAGES * PAGE;
}

static void add_chunk(struct page_cache *cache)
{
    uint8_t *chunk =
        mmap(NULL, CHUNK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (chunk == MAP_FAILED)
        out_of_memory();
    madvise(chunk, CHUNK_BYTES, MADV_HUGEPAGE);
    /* A fork would make each page fault again when it is next written. */
    madvise(chunk, CHUNK_BYTES, MADV_DONTFORK);
    vec_push(&cache->chunks, chunk);
}

/* Fetches the slots from `slot` to `end`, which lie in one chunk. */
static void fetch_slots(struct page_cache *cache, size_t slot, size_t end)
{
    struct iovec remote[CHUNK_PAGES];
    while (slot < end) {
        size_t count = 0;
        for (size_t i = slot; i < end; i++) {
            if (count && cache->pages.at[i] == cache->pages.at[i - 1] + 1)
                remote[count - 1].iov_len += PAGE;
            else
                remote[count++] =
                    (struct iovec){(void *)(uintptr_t)(cache->pages.at[i] * PAGE), PAGE};
        }
        struct iovec local = {slot_bytes(cache, slot), (end - slot) * PAGE};
        size_t got = process_read(cache->process, local, remote, count) / PAGE;
        memset(cache->readable.at + slot, true, got);
        slot += got + 1; /* past the page that failed */
    }
}

static void fetch_chunk(void *context, size_t index, size_t worker)
{
    (void)worker;
    struct page_cache *cache = context;
    size_t start = (cache->fetched / CHUNK_PAGES + index) * CHUNK_PAGES;
    if (cache->deadline <= 0 || clock_seconds() < cache->deadline)
        fetch_slots(cache, MAX(start, cache->fetched), MIN(start + CHUNK_PAGES, cache->pages.len));
}

void page_cache_fetch(struct page_cache *cache, bool in_parallel)
{
    if (cache->fetched == cache->pages.len)
        return;
    size_t chunks = (cache->pages.len - 1) / CHUNK_PAGES - cache->fetched / CHUNK_PAGES + 1;
    if (in_parallel && chunks >= CHUNKS_WORTH_THREADS)
        parallel_for(chunks, fetch_chunk, cache);
    else
        for (size_t i = 0; i < chunks; i++)
            fetch_chunk(cache, i, 0);
    cache->fetched = cache->pages.len;
    cache->timed_out |= cache->deadline > 0 && clock_seconds() >= cache->deadline;
}

static uint32_t add_page(struct page_cache *cache, uint64_t page)
{
    if (cache->frozen || cache->pages.len == MAX_PAGES)
        return NONE;
    if (cache->pages.len == cache->chunks.len * CHUNK_PAGES)
        add_chunk(cache);
    vec_push(&cache->pages, page);
    vec_push(&cache->readable, false);
    return *map_at(&cache->slot_of_page, page) = (uint32_t)cache->pages.len - 1;
}

static bool want(void *self, uint64_t address, size_t size)
{
    struct page_cache *cache = self;
    bool known = true;
    for (uint64_t page = address / PAGE; page * PAGE < address + size; page++) {
        if (map_get(&cache->slot_of_page, page) != NONE)
            continue;
        known = false;
        if (add_page(cache, page) == NONE)
            break;
    }
    return known;
}

static bool read_copy(void *self, uint64_t address, void *buffer, size_t size)
{
    struct page_cache *cache = self;
    uint8_t *out = buffer;
    if (size > PAGE)
        want(cache, address, size);
    for (size_t step; size; address += step, out += step, size -= step) {
        uint32_t slot = map_get(&cache->slot_of_page, address / PAGE);
        if (slot == NONE && (slot = add_page(cache, address / PAGE)) == NONE)
            return false;
        if (slot >= cache->fetched && !cache->frozen)
            page_cache_fetch(cache, false);
        if (!cache->readable.at[slot])
            return false;
        step = MIN(size, PAGE - address % PAGE);
        memcpy(out, slot_bytes(cache, slot) + address % PAGE, step);
    }
    return true;
}

void page_cache_init(struct page_cache *cache, const struct process *process)
{
    *cache = (struct page_cache){.memory = {.read = read_copy, .want = want, .self = cache},
                                 .process = process};
}

void page_cache_free(struct page_cache *cache)
{
    vec_each (chunk, &cache->chunks)
        munmap(*chunk, CHUNK_BYTES);
    vec_free(&cache->chunks);
    vec_free(&cache->pages);
    vec_free(&cache->readable);
    map_free(&cache->slot_of_page);
}

void page_cache_clear(struct page_cache *cache)
{
    map_clear(&cache->slot_of_page);
    cache->pages.len = cache->readable.len = cache->fetched = 0;
    cache->deadline = 0;
    cache->timed_out = cache->frozen = false;
}

void page_cache_expire(struct page_cache *cache)
{
    sort_unique(&cache->pages);
    size_t count = cache->pages.len;
    page_cache_clear(cache);
    for (size_t i = 0; i < count; i++)
        add_page(cache, cache->pages.at[i]);
}

static void pin(void *bytes, size_t size)
{
    /* Where locking is not allowed, writing each page at least makes it ours. */
    if (mlock(bytes, size))
        memset(bytes, 0, size);
}

void page_cache_reserve(struct page_cache *cache, size_t pages)
{
    page_cache_clear(cache);
    pages = MIN(align_up(pages, CHUNK_PAGES), MAX_PAGES);
    while (cache->chunks.len * CHUNK_PAGES < pages)
        add_chunk(cache);
    vec_each (chunk, &cache->chunks)
        pin(*chunk, CHUNK_BYTES);
    vec_reserve(&cache->chunks, 64);
    vec_reserve(&cache->pages, pages);
    vec_reserve(&cache->readable, pages);
    map_reserve(&cache->slot_of_page, pages + 1);
    pin(cache->pages.at, pages * sizeof *cache->pages.at);
    pin(cache->readable.at, pages);
    pin(cache->slot_of_page.slots, cache->slot_of_page.cap * sizeof *cache->slot_of_page.slots);
}

void page_cache_swap(struct page_cache *cache, struct page_cache *other)
{
    struct page_cache ours = *cache, theirs = *other;
    *cache = theirs;
    *other = ours;
    cache->memory = ours.memory;
    cache->process = ours.process;
    other->memory = theirs.memory;
    other->process = theirs.process;
}

void page_cache_share(const struct page_cache *cache, bool is_shared)
{
    for (size_t i = 0; i * CHUNK_PAGES < cache->pages.len; i++)
        madvise(cache->chunks.at[i], CHUNK_BYTES, is_shared ? MADV_DOFORK : MADV_DONTFORK);
}
