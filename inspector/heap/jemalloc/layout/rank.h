/* Tries each layout on the target, and chooses the one that fits best. */
#pragma once

#include "heap/jemalloc/layout/search.h"

/* How closely arena 0 matches a layout's release. The order matters: later values rank higher. */
enum arena_match { UNRELATED, SAME_SERIES, SAME_RELEASE };

/* A layout, and how well the target fits it. */
struct trial {
    struct layout layout;
    enum fitness tables; /* whether the profiler's tables fit */
    bool has_threads;    /* `tdatas` leads to a sound tdata */
    enum arena_match arenas;
};

/* Returns whether nothing in the target supports the trial's layout. */
bool trial_is_baseless(const struct trial *trial);

/* Returns the best of the module's DWARF and the built-in layouts, even if none fits. `roots` holds
 * the globals that are known already; `tdatas` is found by shape if it is not among them. */
struct trial rank_layouts(const struct search *search, const struct layout *roots);
