/* Fills the page cache with the pages that the allocators ask for. */
#include "snapshot/attempt.h"

void copy_pages(struct session *session, const struct snapshot *snapshot, unsigned needs,
                bool thorough)
{
    const struct memory *cache = &session->cache.memory;
    session->cache.frozen = false;
    vec_each (part, &snapshot->parts) {
        const struct heap *heap = part->heap;
        if ((needs & NEED_SAMPLES) && heap_has_tables(heap))
            heap->allocator->profiler->prefetch(heap, cache, thorough);
        if ((needs & (NEED_CENSUS | NEED_OBJECTS)) && heap->has_census && heap->allocator->prefetch)
            heap->allocator->prefetch(heap, cache);
    }
    page_cache_fetch(&session->cache, false);
    session->cache.frozen = true;
}

void copy_dry_run(struct attempt *attempt)
{
    if (!attempt->pauses || !attempt->uses_cache)
        return;
    copy_pages(attempt->session, attempt->snapshot, attempt->snapshot->needs, true);
    page_cache_expire(&attempt->session->cache);
}
