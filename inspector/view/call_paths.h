/* The ways in which a site is reached. */
#pragma once

#include "view/sites.h"

enum { CALLERS_IN_PATH = 6 };

struct call_path {
    /* The ids of the callers' names, innermost first and up to main. Wrappers are left out. */
    uint32_t callers[CALLERS_IN_PATH];
    uint32_t count;
    int64_t value;
};
typedef VEC(struct call_path) call_path_vec;

/* Fills one of `paths`, which must be empty, for each of the first `count` sites. The largest path
 * comes first. The caller frees the vectors. */
void call_paths_find(const struct sites *sites, size_t count, call_path_vec *paths);
