/* A copy of some of a process's pages. Records are scattered, so single pages beat large blocks;
 * a system call costs as much as a page, so they are fetched many at once. */
#pragma once

#include "base/map.h"
#include "target/process.h"

struct page_cache {
    struct memory memory;
    const struct process *process;
    struct map slot_of_page;
    u64_vec pages;
    byte_vec readable;
    VEC(uint8_t *) chunks;
    size_t fetched;  /* the slots after this are only wanted */
    double deadline; /* 0, or when to stop fetching */
    bool timed_out;
    bool frozen; /* the process is no longer asked: a page that is not here cannot be read */
};

/* The cache must not move afterwards. */
void page_cache_init(struct page_cache *cache, const struct process *process);
void page_cache_free(struct page_cache *cache);

/* Forgets the pages, and keeps the memory. */
void page_cache_clear(struct page_cache *cache);
/* Keeps the list of pages but forgets their content, and orders them so that neighbours can be
 * fetched as one range. */
void page_cache_expire(struct page_cache *cache);
/* Fetches all that is wanted. Threads need new memory, so they are the caller's choice. */
void page_cache_fetch(struct page_cache *cache, bool in_parallel);

/* Makes room for this many pages, touched and if possible locked, so that using it never faults. */
void page_cache_reserve(struct page_cache *cache, size_t pages);

/* Gives this cache the memory of another, which is left with this one's. */
void page_cache_swap(struct page_cache *cache, struct page_cache *other);
/* Whether a child of a fork gets the pages that are in use. */
void page_cache_share(const struct page_cache *cache, bool is_shared);
