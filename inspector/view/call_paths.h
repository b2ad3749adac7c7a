/* The ways in which a site is reached. */
#pragma once

#include "view/sites.h"

enum { CALLERS_IN_PATH = 6 };

struct call_path {
    uint32_t callers[CALLERS_IN_PATH],
        count; /* names, innermost first, up to main, without wrappers */
    int64_t value;
};
typedef VEC(struct call_path) call_path_vec;

/* Fills a vector for each of the first `count` sites, the largest path first. */
void call_paths_find(const struct sites *sites, size_t count, call_path_vec *paths);
