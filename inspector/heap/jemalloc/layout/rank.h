/* Tries each layout against the target, and chooses the one that it bears out best. */
#pragma once

#include "heap/jemalloc/layout/search.h"

enum kinship { UNRELATED, SAME_SERIES, SAME_RELEASE };

/* A layout, and what the target says of it. */
struct trial {
    struct layout layout;
    enum fitness tables; /* of the profiler */
    bool has_threads;    /* the root of the tree of threads leads to a sound record */
    enum kinship arenas; /* how like the layout's own the first arena is */
};

/* Whether nothing in the target speaks for it. */
bool trial_is_baseless(const struct trial *trial);

/* `roots` holds those that are known already; the rest are found by shape. */
struct trial rank_layouts(const struct search *search, const struct layout *roots);
