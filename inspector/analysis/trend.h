/* How each site moves over a series of profiles. */
#pragma once

#include "analysis/view.h"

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
    double slope; /* per unit of the times given to trend_rank */
};

struct trend {
    struct intern names, files;
    VEC(struct trend_site) sites;
    VEC(int64_t) totals;
};

void trend_add(struct trend *trend, const struct profile *profile, const struct view *view);
/* Judges and sorts the sites. `times` has one for each profile, and rises. */
void trend_rank(struct trend *trend, const double *times);
void trend_free(struct trend *trend);

const char *trend_pattern_name(enum pattern_of_growth pattern);
