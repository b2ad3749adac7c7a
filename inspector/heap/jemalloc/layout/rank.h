/* Tries each layout against the target, and chooses the one that it bears out best. */
#pragma once

#include "heap/jemalloc/layout/search.h"

/* A layout, and what the target says of it. */
struct trial {
    struct layout layout;
    enum fitness tables; /* of the profiler */
    bool has_threads;    /* the root of the tree of threads leads to a sound record */
    bool has_arenas;     /* the first arena lies in a block of its own base */
};

/* Whether nothing in the target speaks for it. */
bool trial_is_baseless(const struct trial *trial);

/* `roots` holds those that are known already; the rest are found by shape. */
struct trial rank_layouts(const struct search *search, const struct layout *roots);
