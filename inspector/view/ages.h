/* Sampled objects with their stacks and ages, and what the ages say of each site. */
#pragma once

#include "profile/objects.h"
#include "profile/sampling.h"
#include "view/names.h"

struct aged_object {
    struct object object; /* Its record is an index into the profile's samples. */
    double age;           /* seconds; NAN where jemalloc keeps no time */
    double weight;        /* how many objects it stands for */
    uint32_t site;        /* The id of the site's name. */
    const char *thread;   /* null if it has no name */
};

struct site_ages {
    uint32_t name;
    uint64_t objects, bytes; /* These count the sampled objects alone. */
    struct weights estimate; /* This counts all that they stand for. */
    double youngest, median, oldest;
    bool is_suspect;  /* The site has kept on allocating objects that stay. */
    bool comes_first; /* It is a suspect, and has at least 1% of the bytes. */
};

struct object_filter {
    uint64_t min_size;
    double min_age;
    const regex_t *thread;
    struct range addresses; /* empty for any */
};

struct ages {
    const struct profile *profile;
    struct names names;
    struct wrappers wrappers;
    VEC(struct aged_object) objects; /* largest first, then oldest */
    VEC(struct site_ages) sites;     /* sizable suspects first, then largest */
};

/* The clocks that a sample's time may be on, in nanoseconds; zeros for a core, whose ages count
 * back from its newest sample. */
struct clocks {
    int64_t monotonic, real;
};

/* Gives each object that passes the filter and the view's focus its age and its site, and adds them
 * up by site. The profile must outlast the result, and the objects are copied. */
void ages_open(struct ages *ages, const struct profile *profile, const object_vec *objects,
               struct clocks now, const struct view *view, const struct object_filter *filter);
void ages_close(struct ages *ages);
