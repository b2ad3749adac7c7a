#include "heap/allocator.h"
#include "heap/glibc/allocator.h"
#include "heap/jemalloc/allocator.h"
#include "heap/mimalloc/allocator.h"
#include "heap/musl/allocator.h"
#include "heap/postgres/allocator.h"
#include "heap/pymalloc/allocator.h"
#include "heap/tcmalloc/allocator.h"

const struct allocator *const allocators[] = {
    &jemalloc_allocator, &tcmalloc_allocator, &mimalloc_allocator, &glibc_allocator,
    &musl_allocator,     &postgres_allocator, &pymalloc_allocator, NULL,
};

char *allocators_list(const struct allocator *const *list)
{
    char *names = text_copy("");
    for (; *list && !(*list)->lists_no_objects; list++)
        text_append(&names, list[1] && !list[1]->lists_no_objects ? ", " : " or ", "%s",
                    (*list)->name);
    return names;
}

static int by_use(const void *left, const void *right)
{
    const struct heap *a = *(struct heap *const *)left, *b = *(struct heap *const *)right;
    return a->profiling != b->profiling ? COMPARE(a->profiling, b->profiling)
                                        : COMPARE(a->anchor, b->anchor);
}

static void heap_free(struct heap *heap)
{
    vec_free(&heap->salvaged);
    alloc_free(heap);
}

static bool are_proved(const heap_vec *heaps, const struct allocator *allocator)
{
    vec_each (heap, heaps)
        if ((*heap)->allocator == allocator && !(*heap)->is_proved)
            return false;
    return true;
}

static void find_those_of(const struct allocator *allocator, const struct heap_scope *scope,
                          heap_vec *heaps)
{
    size_t first = heaps->len;
    allocator->find(scope, heaps);
    for (size_t i = first; i < heaps->len; i++) {
        heaps->at[i]->allocator = allocator;
        heaps->at[i]->scope = scope;
        if (!allocator->profiler)
            heaps->at[i]->profiling = PROFILING_NONE;
    }
    if (heaps->len > first)
        qsort(heaps->at + first, heaps->len - first, sizeof *heaps->at, by_use);
}

void heaps_find(const struct heap_scope *scope, bool keeps_proved, heap_vec *heaps)
{
    AUTO_VEC heap_vec old = *heaps;
    *heaps = (heap_vec){0};
    AUTO_VEC heap_vec outdated = {0};
    for (const struct allocator *const *row = scope->allocators; *row; row++) {
        bool keeps = keeps_proved && (*row)->is_slow_to_find && are_proved(&old, *row);
        vec_each (heap, &old)
            if ((*heap)->allocator == *row)
                vec_push(keeps ? heaps : &outdated, *heap);
        if (!keeps)
            find_those_of(*row, scope, heaps);
    }
    vec_each (heap, &outdated)
        heap_free(*heap);
}

void heaps_free(heap_vec *heaps)
{
    vec_each (heap, heaps)
        heap_free(*heap);
    vec_free(heaps);
}

const struct heap *heaps_locate(const heap_vec *heaps, const struct memory *memory,
                                uint64_t address, struct place *place)
{
    CLEANUP(notes_free) note_vec notes = {0};
    *place = (struct place){.kind = PLACE_OUTSIDE};
    for (size_t i = heaps->len; i--;) {
        const struct heap *heap = heaps->at[i];
        if (heap->has_census)
            *place = heap->allocator->find_address(heap, memory, address, &notes);
        if (place->kind != PLACE_OUTSIDE)
            return heap;
    }
    return NULL;
}

const struct allocator *allocator_with_profiler(void)
{
    for (const struct allocator *const *allocator = allocators; *allocator; allocator++)
        if ((*allocator)->profiler)
            return *allocator;
    abort();
}
