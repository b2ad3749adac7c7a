/* Who holds the memory: the sums behind every table. */
#pragma once

#include "view/names.h"

struct site {
    const char *name;
    uint32_t id; /* of that name */
    const char
        *named_caller;  /* of an address: the nearest that most of it comes through, or null */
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

/* A new string: the name, and for an address its named caller too. */
char *site_label(const struct site *site);
