/* Who holds the memory: the sums behind every table. */
#pragma once

#include "analysis/names.h"

struct site {
    const char *name;
    struct tally flat;  /* allocated here */
    int64_t cumulative; /* here or in anything that it calls */
    const char *file;   /* of its heaviest line, or "" */
    uint32_t line;
};

struct sites {
    struct names names;
    struct wrappers wrappers;
    VEC(struct site) list; /* largest first, whatever the sign */
    struct tally total;
};

void sites_open(struct sites *sites, const struct profile *profile, const struct view *view);
void sites_close(struct sites *sites);
