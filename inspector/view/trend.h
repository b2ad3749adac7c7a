/* How each site moves over a series of profiles. */
#pragma once

#include "view/view.h"

/* In the order of their rank. */
enum pattern_of_growth {
    GROWS_STEADILY,
    GROWS_LATELY,
    LEVELLED_OFF,
    FLUCTUATES,
    STAYS_FLAT,
    SHRINKS
};

struct trend_site {
    const char *name, *file;
    uint32_t line;
    VEC(int64_t) values; /* one for each profile */
    double variance;     /* the largest of any */
    enum pattern_of_growth pattern;
    double slope; /* per unit of the times */
};

struct trend {
    name_vec paths;    /* of the snapshots */
    VEC(double) times; /* seconds; once ranked, from the first */
    bool has_clock;    /* otherwise the times just count the snapshots */
    bool uses_file_times;
    struct intern names, files;
    VEC(struct trend_site) sites;
    VEC(int64_t) totals;
};

/* `modified` is the time of the file, in nanoseconds, for a profile that has none. */
void trend_add(struct trend *trend, const struct profile *profile, const struct view *view,
               const char *path, int64_t modified);
/* Judges and sorts the sites. */
void trend_rank(struct trend *trend);
void trend_free(struct trend *trend);

const char *trend_pattern_name(enum pattern_of_growth pattern);
