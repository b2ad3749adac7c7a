/* A heap: one copy of one allocator in a process. A process may have several. */
#pragma once

#include "target/target.h"
#include "unwind/files/binary_cache.h"

/* The process that heaps are looked for in. */
struct heap_scope {
    const struct target *target;
    struct modules *modules;
    struct binary_cache *binaries;
    uint64_t assumed_period; /* The user's sampling period, for when the target does not tell. */
    const struct allocator *const *allocators; /* Those to look for. The list ends with null. */
};

/* The state of a heap's profiler. The order matters: it goes from the most useful to the least. */
enum profiling {
    PROFILING_ON,
    PROFILING_NEVER_ACTIVE,   /* It is switched on, but has not sampled anything. */
    PROFILING_OFF,            /* It is built in, but was not switched on at the start. */
    PROFILING_NOT_BUILT,      /* This build of the allocator lacks it. */
    PROFILING_NONE,           /* The allocator has no profiler in any build. */
    PROFILING_NOT_STARTED,    /* The allocator has not allocated anything. */
    PROFILING_UNKNOWN_LAYOUT, /* Its tables are in no layout that we know. */
    PROFILING_LOST,           /* Its globals are missing from the core, or overwritten. */
};

/* An allocator's own struct starts with this one, and is one block from malloc. */
struct heap {
    const struct allocator *allocator;
    const struct heap_scope *scope;
    struct range module; /* Where the allocator's module is; modules_find gives the module. */
    uint64_t anchor;     /* An address of the heap's own, which no other heap has as its anchor. */
    uint64_t parent;     /* The anchor of the heap in whose objects this one lies, or 0. */
    enum profiling profiling;
    bool has_census; /* Its layout is known well enough to count it and to list its objects. */
    bool is_proved;  /* False while it is too empty to show all of its layout; look again later. */
    struct samples *learned; /* What the profiler's `learn` gave, during a snapshot; or null. */
    u64_vec salvaged;        /* The addresses of the records that a search of all memory found. */
};
typedef VEC(struct heap *) heap_vec;

/* One reading of a heap's profiler. An allocator's own struct starts with this one. */
struct samples {
    bool complete;   /* No record can be missing. */
    uint64_t damage; /* A fingerprint of what was unusable; 0 if nothing was. */
    uint64_t period; /* The mean number of bytes between samples; 0 if it is not known. */
    size_t record_count, thread_count;
    uint64_t own_bytes; /* What the profiler's own records take from the heap. */
    bool accumulates;   /* It also counts the objects that were freed. */
    bool has_peak;      /* It also has the samples that were live when the heap was largest. */
    bool is_paused;     /* The program has turned sampling off for now. */
    note_vec notes;
};

/* How much of a heap is allocated, and not in a cache. */
struct heap_size {
    double bytes;
    double error;       /* The standard deviation of `bytes`. */
    uint64_t own_bytes; /* How many of the bytes are the allocator's own, if it counts them. */
    bool is_known, is_exact;
};

/* In a torn copy, a heap's records may fail to add up by this share before the result is partial.
 */
#define MAX_SHARE_TORN 0.02

/* Whether the allocator has allocated anything. */
static inline bool heap_is_in_use(const struct heap *heap)
{
    return heap->profiling != PROFILING_NOT_STARTED;
}

/* Whether the profiler has tables that can be read, even if they are empty. */
static inline bool heap_has_tables(const struct heap *heap)
{
    return heap->profiling <= PROFILING_NEVER_ACTIVE;
}

static inline const char *heap_module_path(const struct heap *heap)
{
    const struct module *module = modules_find(heap->scope->modules, heap->module.start);
    return module ? module->path : "an unknown module";
}
