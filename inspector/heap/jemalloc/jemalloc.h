/* One jemalloc in a process. */
#pragma once

#include "heap/heap.h"
#include "heap/jemalloc/layout/layout.h"

struct jemalloc {
    struct heap heap;
    struct layout layout;
    bool roots_by_name;
};

static inline const struct jemalloc *jemalloc_of(const struct heap *heap)
{
    return (const struct jemalloc *)heap;
}

static inline struct reader jemalloc_reader(const struct heap *heap, const struct memory *memory)
{
    return (struct reader){memory, &jemalloc_of(heap)->layout};
}
