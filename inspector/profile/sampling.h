/* The arithmetic of sampling by bytes. A profiler takes a sample once in every `period` bytes on
 * average, so it is more likely to sample a large object. A sampled object stands for 1 /
 * sampling_chance() objects of its size. */
#pragma once

#include <math.h>

#include "profile/profile.h"

/* The chance that an object of this size is sampled. A period of 1 samples every object. */
static inline double sampling_chance(double size, double period)
{
    return period > 1 && size > 0 ? -expm1(-size / period) : 1;
}

/* Returns the factor by which jeprof scales a line of a .heap file. Unlike sampling_chance(), it
 * makes no exception for a period of 1. */
static inline double jeprof_scale(double objects, double bytes, double period)
{
    return objects > 0 && bytes > 0 && period > 0 ? -1 / expm1(-bytes / objects / period) : 1;
}

/* Scales a value of the legacy text format exactly as pprof does. pprof drops the fraction, so its
 * formula must be followed to the last bit: expm1() would be more accurate, but sometimes a byte
 * apart. */
static inline double pprof_estimate(double value, double objects, double bytes, double period)
{
    double chance = objects > 0 && period > 1 ? 1 - exp(-bytes / objects / period) : 0;
    return chance > 0 ? floor(value * (1 / chance)) : value;
}

/* Rounds one value of a series, and carries the error to the next, so that the sum stays right.
 * `*carry` must start at 0. */
static inline int64_t round_carrying(double value, double *carry)
{
    value = fmin(value, MAX_TOTAL); /* profile_totals_fit() then refuses the profile */
    if (value == floor(value))
        return (int64_t)value;
    double rounded = floor(value + *carry + 0.5);
    *carry += value - rounded;
    return (int64_t)rounded;
}

/* Estimated objects and bytes, which need not be whole numbers. */
struct weights {
    double objects, bytes;
};

/* Rounds estimates into a heap profile's row of `count` values. `live` is what is in use, and `all`
 * is what was ever allocated. `carry` has an element for each column, starts as zeros, and is kept
 * from row to row. */
void sampling_fill_values(int64_t *values, size_t count, struct weights live, struct weights all,
                          double *carry);

/* Returns how many samples an estimate rests on, assuming that its objects all have the same
 * size. */
uint64_t sampling_infer_count(int64_t objects, int64_t bytes, int64_t period);

/* How far a value can be trusted: the number of samples behind it, and its variance. */
struct support {
    double samples, variance;
};

/* A column `type`, with the columns that count the same objects and their bytes, such as
 * alloc_objects and alloc_space. A column that the profile lacks is NONE. */
struct type_pair {
    uint32_t type, objects, bytes;
    bool in_use;
};

/* Returns the pair of columns that the column `type` belongs to. */
struct type_pair sampling_pair(const struct profile *profile, uint32_t type);

/* Returns the pair for inuse_space. All its columns are NONE unless the profile has both in-use
 * columns. */
struct type_pair sampling_in_use(const struct profile *profile);

/* Returns the support for the sample's value in the column `pair.type`. It is all zeros if the pair
 * lacks a column. */
struct support sampling_support(const struct profile *profile, const struct sample *sample,
                                struct type_pair pair);

/* Returns two standard deviations. A change smaller than this may be due to chance. */
static inline double sampling_noise(double variance)
{
    return 2 * sqrt(variance);
}
