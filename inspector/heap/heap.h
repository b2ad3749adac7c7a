/* A heap: one copy of one allocator in a process. A process may have several. */
#pragma once

#include "target/target.h"
#include "unwind/files/binary_cache.h"

/* The process that heaps are looked for in. */
struct heap_scope {
    const struct target *target;
    struct modules *modules;
    struct binary_cache *binaries;
    uint64_t assumed_period;  /* the user's word, for when the target does not tell */
    const range_vec *foreign; /* merged pages that are known to be another allocator's; or null */
};

/* From the most useful to the least. */
enum profiling {
    PROFILING_ON,
    PROFILING_NEVER_ACTIVE,
    PROFILING_OFF,
    PROFILING_NOT_BUILT,
    PROFILING_NOT_STARTED, /* the allocator has not allocated anything */
    PROFILING_UNKNOWN_LAYOUT,
    PROFILING_LOST, /* its roots are missing from the core, or overwritten */
};

/* An allocator's own struct starts with this one, and is one block from malloc. */
struct heap {
    const struct allocator *allocator;
    const struct heap_scope *scope;
    struct range module; /* which modules_find turns back into the module */
    uint64_t anchor;     /* an address in its globals, which tells two in one module apart */
    enum profiling profiling;
    bool has_census;
    bool is_proved; /* false while it is too empty to show all of its layout; look again later */
    struct samples *learned; /* or null; see the profiler */
    u64_vec salvaged;        /* records that a search of all memory found */
};
typedef VEC(struct heap *) heap_vec;

/* One reading of a heap's profiler. An allocator's own struct starts with this one. */
struct samples {
    bool complete;   /* no record can be missing */
    uint64_t damage; /* a fingerprint of what was unusable; 0 if nothing was */
    uint64_t period; /* 0 if it is not known */
    size_t record_count, thread_count;
    uint64_t own_bytes; /* what the profiler's own records take from the heap */
    bool accumulates, is_paused;
    note_vec notes;
};

/* How much of a heap is allocated, and not in a cache. */
struct heap_size {
    double bytes, error; /* the second is a standard deviation */
    uint64_t own_bytes;  /* of those, the allocator's own, if it counts them */
    bool is_known, is_exact;
};

static inline bool heap_has_tables(const struct heap *heap)
{
    return heap->profiling <= PROFILING_NEVER_ACTIVE;
}

static inline const char *heap_module_path(const struct heap *heap)
{
    const struct module *module = modules_find(heap->scope->modules, heap->module.start);
    return module ? module->path : "an unknown module";
}
