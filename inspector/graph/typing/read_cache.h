/* Reads single words all over the heap. They are read in place where the memory is mapped, and
 * otherwise through a cache of pages. */
#pragma once

#include "base/units.h"
#include "graph/graph.h"
#include "unwind/types/variable.h"

/* The cache remembers one mapped range for each 2 MiB of addresses, and has room for this many. */
enum { MAPPED_RANGES = 1 << 12 };

struct read_cache {
    struct memory memory;
    struct mapped_range *mapped;
    uint64_t *tags; /* twice the page's number, plus 1 if it was read */
    uint8_t *pages;
    size_t mask;
    byte_vec joined, is_known; /* variables in pieces, at addresses from ADDRESS_LIMIT on */
};

/* The cache takes 1 MiB. Where the memory is not mapped it takes a share of what is left, up to
 * `max_bytes`. It serves one thread, and the graph must have a target. */
void read_cache_open(struct read_cache *cache, const struct graph *graph, uint64_t max_bytes);
void read_cache_close(struct read_cache *cache);

/* Gives the pieces of a variable one address, or 0 if it is too large for that. */
uint64_t read_cache_join(struct read_cache *cache, const struct piece *pieces, size_t count,
                         uint64_t size);

/* Reads all of the bytes, or returns false. */
bool cache_bytes(struct read_cache *cache, uint64_t address, void *buffer, size_t size);

static inline struct mapped_range *cache_range_for(const struct read_cache *cache, uint64_t address)
{
    return &cache->mapped[(address >> CHUNK_SHIFT) % MAPPED_RANGES];
}

/* Returns where the bytes at an address lie in our own memory, or null if they are not mapped. */
static inline const uint8_t *cache_place(struct read_cache *cache, uint64_t address, size_t size)
{
    return memory_in_place(&cache->memory, cache_range_for(cache, address), address, size);
}

/* Reads an unsigned number of up to 8 bytes. On failure the value is 0. */
static inline bool cache_uint(struct read_cache *cache, uint64_t address, size_t size,
                              uint64_t *value)
{
    const uint8_t *place = mapped_range_find(cache_range_for(cache, address), address, WORD);
    if (size == WORD && place) {
        memcpy(value, place, WORD);
        return true;
    }
    uint64_t read = 0;
    bool is_read = cache_bytes(cache, address, &read, MIN(size, WORD));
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
