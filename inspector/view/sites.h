/* Adds up a profile by site. A site is the function, line, library or thread that a stack is
 * charged to. These sums are behind every table of a profile. */
#pragma once

#include "view/names.h"

struct site {
    const char *name;
    uint32_t id; /* The id of that name. */
    /* For a site that is only an address, the nearest named caller that most of its memory comes
     * through. It is null for any other site. */
    const char *named_caller;
    struct tally flat;  /* What was allocated in the site itself. */
    int64_t cumulative; /* What was allocated in the site, or in anything that it calls. */
    const char *file;   /* The file of the site's heaviest line, or "". */
    uint32_t line;
};

struct sites {
    struct names names;
    struct wrappers wrappers;
    VEC(struct site) list; /* Every name in a stack, the largest `flat` first, whatever its sign. */
    struct tally total;
};

/* Adds up the profile's default type. The profile must outlast the result. */
void sites_open(struct sites *sites, const struct profile *profile, const struct view *view);
void sites_close(struct sites *sites);

/* Returns a new string with the site's name, and for an address its named caller too. */
char *site_label(const struct site *site);
