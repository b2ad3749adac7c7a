/* How each site moves over a series of profiles. */
#pragma once

#include "view/view.h"

/* The order matters: a trend lists its sites in this order, the likeliest leaks first. */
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
    VEC(int64_t) values; /* Once the trend is ranked, there is one for each snapshot. */
    double variance;     /* The largest sampling variance of any of the values. */
    enum pattern_of_growth pattern;
    double slope; /* The growth for each unit of the trend's times. */
};

/* All zeros is an empty trend. */
struct trend {
    name_vec paths;    /* The snapshots' files. */
    VEC(double) times; /* In seconds. Once the trend is ranked, they count from the first. */
    bool has_clock;    /* If this is false, the times only number the snapshots. */
    bool uses_file_times;
    struct intern names, files;
    VEC(struct trend_site) sites;
    VEC(int64_t) totals;
};

/* Adds the next snapshot. `path` is borrowed, and the profile is not needed afterwards. `modified`
 * is the time of the file in nanoseconds, which stands in if the profile has no time of its own. */
void trend_add(struct trend *trend, const struct profile *profile, const struct view *view,
               const char *path, int64_t modified);
/* Gives each site its pattern and its slope, and sorts the sites. Call it once, after at least one
 * trend_add. */
void trend_rank(struct trend *trend);
void trend_free(struct trend *trend);

/* Returns the word that both people and scripts get, such as "steady". */
const char *trend_pattern_name(enum pattern_of_growth pattern);
