#include "snapshot/measure.h"

#include "base/parallel.h"
#include "base/window.h"

static bool counts(const struct heap *heap)
{
    return heap->profiling != PROFILING_NOT_STARTED && heap->allocator->profiler;
}

static void measure_heaps(const struct session *session, const struct memory *cached,
                          struct capture *capture)
{
    vec_each (heap, &session->heaps)
        vec_push(&capture->sizes, counts(*heap)
                                      ? (*heap)->allocator->profiler->measure(*heap, cached)
                                      : (struct heap_size){0});
}

struct both {
    struct session *session;
    struct capture *capture;
};

static void do_one(void *context, size_t job, size_t worker)
{
    (void)worker;
    struct both *both = context;
    if (job)
        measure_heaps(both->session, &both->session->target->memory, both->capture);
    else
        copy_read_samples(both->session, both->capture);
}

/* The core's cache is for one thread, so the samples are read past it. */
void measure_while_reading(struct session *session, struct capture *capture)
{
    struct window window;
    window_open(&window, &session->target->memory);
    capture->memory = &window.memory;
    parallel_for(2, do_one, &(struct both){session, capture});
    capture->memory = &session->target->memory;
}

bool measure_live(struct session *session, struct capture *capture)
{
    CLEANUP(page_cache_free) struct page_cache scratch;
    page_cache_init(&scratch, &session->process);
    if (!capture->sizes.len)
        measure_heaps(session, session->target->is_live ? &scratch.memory : capture->memory,
                      capture);
    capture->live = (struct live_total){.is_exact = true};
    for (size_t i = 0; i < session->heaps.len; i++) {
        const struct samples *samples = capture->heaps.at[i].samples;
        struct heap_size size = vec_at(&capture->sizes, i);
        double bytes = size.bytes - (double)MAX(size.own_bytes, samples ? samples->own_bytes : 0);
        if (!counts(session->heaps.at[i]))
            continue;
        /* After a large subtraction, the error of an estimate can swamp what is left. */
        if (!size.is_known || (!size.is_exact && bytes < 20 * size.error))
            return false;
        capture->live.bytes += bytes;
        capture->live.is_exact &= size.is_exact;
    }
    return capture->live.bytes > 0;
}
