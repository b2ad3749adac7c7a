/* The arithmetic of sampling by bytes. */
#pragma once

#include <math.h>

#include "profile/profile.h"

/* The chance that an object of this size is sampled. A period of 1 samples every object. */
static inline double sampling_chance(double size, double period)
{
    return period > 1 && size > 0 ? -expm1(-size / period) : 1;
}

/* What jeprof multiplies a line of a dump by. It makes no exception for a period of 1. */
static inline double jeprof_scale(double objects, double bytes, double period)
{
    return objects > 0 && bytes > 0 && period > 0 ? -1 / expm1(-bytes / objects / period) : 1;
}

/* What pprof makes of a value in a line of the older text. It drops the fraction, so the last digit
 * follows its way of rounding: expm1 would be more exact, and now and then a byte apart. */
static inline double pprof_estimate(double value, double objects, double bytes, double period)
{
    double chance = objects > 0 && period > 1 ? 1 - exp(-bytes / objects / period) : 0;
    return chance > 0 ? floor(value * (1 / chance)) : value;
}

/* Rounds a series so that its sum stays true: what one value loses, the next is given. */
static inline int64_t round_carrying(double value, double *carry)
{
    value = fmin(value, MAX_TOTAL); /* which the reader then refuses */
    if (value == floor(value))
        return (int64_t)value;
    double rounded = floor(value + *carry + 0.5);
    *carry += value - rounded;
    return (int64_t)rounded;
}

/* Estimates, which need not be whole. */
struct weights {
    double objects, bytes;
};

/* Rounds estimates into a heap profile's row of `count` values. `carry` has a number for each, and
 * lasts from row to row. */
void sampling_fill_values(int64_t *values, size_t count, struct weights live, struct weights all,
                          double *carry);

/* How many samples an estimate rests on, if its objects are all of one size. */
uint64_t sampling_infer_count(int64_t objects, int64_t bytes, int64_t period);

/* How far a value of a profile can be trusted. */
struct support {
    double samples, variance;
};

/* The two types that describe the same objects as one of them, or NONE. */
struct type_pair {
    uint32_t type, objects, bytes;
    bool in_use;
};

struct type_pair sampling_pair(const struct profile *profile, uint32_t type);
/* Both are NONE unless the profile has both. */
struct type_pair sampling_in_use(const struct profile *profile);
struct support sampling_support(const struct profile *profile, const struct sample *sample,
                                struct type_pair pair);

/* Two standard deviations: a change below this may be chance. */
static inline double sampling_noise(double variance)
{
    return 2 * sqrt(variance);
}
