#include "capture/copy.h"

enum { MOST_ROUNDS = 4 };

static void drop_samples(struct capture *capture)
{
    vec_each (part, &capture->heaps)
        if (part->samples)
            part->profiler->free(part->samples);
    capture->heaps.len = 0;
}

void capture_free(struct capture *capture)
{
    drop_samples(capture);
    vec_free(&capture->heaps);
    notes_free(&capture->notes);
    free(capture->resident);
    capture->resident = NULL;
}

void copy_pages(struct session *session, unsigned wants, bool thorough)
{
    session->cache.frozen = false;
    vec_each (each, &session->heaps) {
        const struct heap *heap = *each;
        if ((wants & WANT_SAMPLES) && heap_has_tables(heap))
            heap->allocator->profiler->prefetch(heap, &session->cache.memory, thorough);
        if ((wants & WANT_CENSUS) && heap->has_census)
            heap->allocator->prefetch(heap, &session->cache.memory);
    }
    page_cache_fetch(&session->cache, false);
    session->cache.frozen = true;
}

static bool read_samples(struct session *session, struct capture *capture, bool is_running)
{
    bool complete = true;
    drop_samples(capture);
    vec_each (heap, &session->heaps) {
        struct heap_samples part = {(*heap)->allocator->profiler, NULL};
        if ((capture->wants & WANT_SAMPLES) && heap_has_tables(*heap))
            part.samples = is_running ? part.profiler->read_running(*heap, &session->cache)
                                      : part.profiler->read(*heap, capture->memory);
        complete &= !part.samples || part.samples->complete;
        vec_push(&capture->heaps, part);
    }
    return complete;
}

bool copy_read_samples(struct session *session, struct capture *capture)
{
    return read_samples(session, capture, false);
}

uint64_t copy_census_faults(struct session *session, const struct capture *capture)
{
    CLEANUP(census_free) struct census census;
    census_init(&census, &session->target->mappings);
    vec_each (heap, &session->heaps)
        if ((capture->wants & WANT_CENSUS) && (*heap)->has_census)
            (*heap)->allocator->count(*heap, capture->memory, &census);
    return census.shortfall.fingerprint;
}

void copy_read_running(struct session *session, struct capture *capture)
{
    read_samples(session, capture, true);
    for (int round = 0; (capture->wants & WANT_CENSUS) && round < MOST_ROUNDS; round++) {
        page_cache_clear(&session->cache);
        copy_pages(session, WANT_CENSUS, false);
        if (!copy_census_faults(session, capture))
            break;
    }
}
