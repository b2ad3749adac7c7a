/* A local copy of chosen pages of a process. An allocator's records are scattered, so the cache
 * holds single pages and not large blocks. A system call costs about as much as copying a page, so
 * pages are first marked as wanted and then fetched many at once. */
#pragma once

#include "base/map.h"
#include "target/process.h"

struct page_cache {
    struct memory memory; /* reads through the cache; for one thread at a time */
    const struct process *process;
    struct map slot_of_page;
    u64_vec pages;         /* the page number in each slot */
    byte_vec readable;     /* for each slot, whether its page could be read */
    VEC(uint8_t *) chunks; /* the slots' bytes */
    size_t fetched;        /* slots from this index on are wanted but not yet fetched */
    double deadline;       /* when to stop fetching, from clock_seconds(); 0 for never */
    bool timed_out;        /* the deadline has passed, so pages may be missing */
    bool frozen;           /* nothing more is fetched, so a page that is not here cannot be read */
};

/* Makes an empty cache. `memory` points back at the struct, which therefore must not move.
 * `process` may be null for a cache that is only lent with page_cache_swap(). */
void page_cache_init(struct page_cache *cache, const struct process *process);

/* Frees all the cache's memory. */
void page_cache_free(struct page_cache *cache);

/* Forgets the pages, the deadline and `frozen`, but keeps the memory for reuse. */
void page_cache_clear(struct page_cache *cache);

/* Forgets the pages' contents, and marks the same pages as wanted again. They are sorted, so that
 * neighbours can be fetched as one range. */
void page_cache_expire(struct page_cache *cache);

/* Fetches every wanted page. Starting threads needs new memory, so a caller that must not allocate
 * passes false for `in_parallel`. */
void page_cache_fetch(struct page_cache *cache, bool in_parallel);

/* Clears the cache and allocates room for `pages` pages. The memory is touched and, if possible,
 * locked, so that using it causes no page fault. */
void page_cache_reserve(struct page_cache *cache, size_t pages);

/* Exchanges the storage and contents of two caches. Each keeps its own `process` and `memory`. */
void page_cache_swap(struct page_cache *cache, struct page_cache *other);

/* Sets whether the child of a later fork inherits the pages that are in use. By default it does
 * not. */
void page_cache_share(const struct page_cache *cache, bool is_shared);
