#include "snapshot/copy.h"

enum { MAX_ROUNDS = 4, STACK_BYTES = 128 << 10, MAX_VDSO_BYTES = 16 << 10 };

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
    vec_free(&capture->sizes);
    notes_free(&capture->notes);
    inventory_free(&capture->inventory);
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
        if ((wants & WANT_CENSUS) && heap->has_census && heap->allocator->prefetch)
            heap->allocator->prefetch(heap, &session->cache.memory);
    }
    page_cache_fetch(&session->cache, false);
    session->cache.frozen = true;
}

void copy_stack(struct session *session, const struct thread *thread)
{
    const struct mapping *stack = mappings_find(&session->target->mappings, thread->in_stack);
    if (!session->target->is_live || !thread->has_registers || !stack)
        return;
    session->cache.frozen = false;
    memory_want(&session->cache.memory, thread->in_stack,
                MIN(STACK_BYTES, stack->range.end - thread->in_stack));
    memory_want(&session->cache.memory, session->target->vdso, MAX_VDSO_BYTES);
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

void copy_take_inventory(struct session *session, const struct memory *memory,
                         struct capture *capture)
{
    inventory_free(&capture->inventory);
    vec_each (each, &session->heaps) {
        const struct heap *heap = *each;
        if (!(capture->wants & WANT_OBJECTS) || heap->profiling == PROFILING_NOT_STARTED)
            continue;
        name_vec *names = &capture->inventory.allocators;
        if (heap->has_census && !(names->len && *vec_last(names) == heap->allocator->name))
            vec_push(names, heap->allocator->name);
        if (heap->has_census)
            heap->allocator->take_inventory(
                heap, heap->allocator->prefetch ? memory : capture->memory, &capture->inventory);
        else
            notes_add(&capture->inventory.notes, NOTE_HEAP_UNREADABLE,
                      "the %s in %s could not be read, so its objects are missing; pass its debug "
                      "file with --debug-dir",
                      heap->allocator->name, heap_module_path(heap));
    }
}

void copy_read_running(struct session *session, struct capture *capture)
{
    read_samples(session, capture, true);
    for (int round = 0; (capture->wants & WANT_CENSUS) && round < MAX_ROUNDS; round++) {
        page_cache_clear(&session->cache);
        copy_pages(session, WANT_CENSUS, false);
        if (!copy_census_faults(session, capture))
            break;
    }
}

void copy_take_running_inventory(struct session *session, struct capture *capture)
{
    for (int round = 0; (capture->wants & WANT_OBJECTS) && round < MAX_ROUNDS; round++) {
        page_cache_clear(&session->cache);
        copy_pages(session, WANT_CENSUS, false);
        session->cache.frozen = false;
        copy_take_inventory(session, &session->cache.memory, capture);
        if (!capture->inventory.faults || session_needs_all_pages(session))
            break;
    }
}
