#include "heap/allocator.h"
#include "heap/glibc/allocator.h"
#include "heap/jemalloc/allocator.h"

const struct allocator *const allocators[] = {
    &jemalloc_allocator,
    &glibc_allocator,
    NULL,
};

static int by_use(const void *left, const void *right)
{
    const struct heap *a = *(struct heap *const *)left, *b = *(struct heap *const *)right;
    return a->profiling != b->profiling ? COMPARE(a->profiling, b->profiling)
                                        : COMPARE(a->anchor, b->anchor);
}

void heaps_find(const struct heap_scope *scope, bool with_profiler, heap_vec *heaps)
{
    heaps_free(heaps);
    for (const struct allocator *const *allocator = allocators; *allocator; allocator++)
        if (with_profiler == ((*allocator)->profiler != NULL))
            (*allocator)->find(scope, heaps);
    vec_sort(heaps, by_use);
}

void heaps_free(heap_vec *heaps)
{
    vec_each (heap, heaps) {
        vec_free(&(*heap)->salvaged);
        free(*heap);
    }
    vec_free(heaps);
}

const struct allocator *allocator_with_profiler(void)
{
    for (const struct allocator *const *allocator = allocators; *allocator; allocator++)
        if ((*allocator)->profiler)
            return *allocator;
    abort();
}
