/* Reads single words all over the heap, through a cache of pages. */
#pragma once

#include "base/units.h"
#include "graph/graph.h"
#include "unwind/types/variable.h"

struct read_cache {
    struct memory memory;
    uint64_t *tags; /* twice the page's number, plus 1 if it was read; or one for a page on order */
    uint8_t *pages;
    size_t mask;
    byte_vec joined, is_known; /* variables in pieces, at addresses from ADDRESS_LIMIT on */
};

/* The cache takes a share of the memory that is left, but no more than `max_bytes`, and at least 1
 * MiB. It serves one thread, and the graph must have a target. */
void read_cache_open(struct read_cache *cache, const struct graph *graph, uint64_t max_bytes);
void read_cache_close(struct read_cache *cache);

/* Gives the pieces of a variable one address, or 0 if it is too large for that. */
uint64_t read_cache_join(struct read_cache *cache, const struct piece *pieces, size_t count,
                         uint64_t size);

/* Reads all of the bytes, or returns false. */
bool cache_bytes(struct read_cache *cache, uint64_t address, void *buffer, size_t size);

/* Pages can be read ahead. They are ordered, then fetched by another thread while this one goes on
 * reading, and then received. */
struct page_order {
    u64_vec pages, tags; /* the second beside the first, once they are fetched */
};

void read_cache_order(struct read_cache *cache, uint64_t address, struct page_order *order);
void read_cache_fetch(const struct read_cache *cache, struct page_order *order);
void read_cache_receive(struct read_cache *cache, struct page_order *order);

static inline const uint8_t *read_cache_place(const struct read_cache *cache, uint64_t address)
{
    return cache->pages + (address >> PAGE_SHIFT & cache->mask) * PAGE + address % PAGE;
}

/* Reads an unsigned number of up to 8 bytes. On failure the value is 0. */
static inline bool cache_uint(struct read_cache *cache, uint64_t address, size_t size,
                              uint64_t *value)
{
    uint64_t page = address >> PAGE_SHIFT, slot = page & cache->mask;
    if (size == 8 && cache->tags[slot] == 2 * page + 1 && address % PAGE <= PAGE - 8) {
        memcpy(value, cache->pages + slot * PAGE + address % PAGE, 8);
        return true;
    }
    uint64_t read = 0;
    bool is_read = cache_bytes(cache, address, &read, MIN(size, 8));
    *value = is_read ? read : 0;
    return is_read;
}

static inline uint64_t cache_word(struct read_cache *cache, uint64_t address)
{
    uint64_t value;
    cache_uint(cache, address, 8, &value);
    return value;
}

/* How many of the first bytes there, up to `most`, are plain text in UTF-8. */
size_t cache_text_length(struct read_cache *cache, uint64_t address, size_t most);
