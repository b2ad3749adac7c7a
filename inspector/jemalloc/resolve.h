/* Finds each jemalloc in a target, and settles on its layout. */
#pragma once

#include "jemalloc/layout.h"
#include "unwind/files/binary_cache.h"

enum jemalloc_state {
    JEMALLOC_PROFILING,
    JEMALLOC_NEVER_ACTIVE,
    JEMALLOC_PROFILING_OFF,
    JEMALLOC_NO_PROFILER,
    JEMALLOC_NOT_STARTED,
    JEMALLOC_UNKNOWN_LAYOUT,
    JEMALLOC_ROOTS_LOST, /* missing from the core, or overwritten */
};

struct jemalloc {
    struct range module; /* which modules_find turns back into the module */
    struct layout layout;
    enum jemalloc_state state;
    bool roots_by_name;
    /* False while the tables are too empty to show all of their shape; ask again later. */
    bool is_settled;
};

typedef VEC(struct jemalloc) jemalloc_vec;

/* Those that are profiling come first. */
void jemalloc_find(struct binary_cache *binaries, struct modules *modules,
                   const struct mappings *mappings, jemalloc_vec *found);

static inline bool jemalloc_has_tables(const struct jemalloc *jemalloc)
{
    return jemalloc->state <= JEMALLOC_NEVER_ACTIVE;
}

/* Reads a boolean global. */
enum flag { FLAG_CLEAR, FLAG_SET, FLAG_UNKNOWN };
enum flag jemalloc_flag(const struct jemalloc *jemalloc, const struct memory *memory,
                        enum root root);
