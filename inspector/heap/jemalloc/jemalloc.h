/* One jemalloc in a process. */
#pragma once

#include "heap/heap.h"
#include "heap/jemalloc/layout/infer_extents.h"

struct jemalloc {
    struct heap heap;
    struct layout layout;
    bool roots_by_name;
};

static inline const struct jemalloc *jemalloc_of(const struct heap *heap)
{
    return (const struct jemalloc *)heap;
}

/* For reading extents: a heap that had no large object when it was found may have one by now. */
static inline struct reader jemalloc_extent_reader(const struct heap *heap,
                                                   const struct memory *memory,
                                                   struct layout *completed)
{
    *completed = jemalloc_of(heap)->layout;
    infer_padding(memory, completed);
    return (struct reader){memory, completed};
}

static inline struct reader jemalloc_reader(const struct heap *heap, const struct memory *memory)
{
    return (struct reader){memory, &jemalloc_of(heap)->layout};
}
