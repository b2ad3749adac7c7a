/* A leak is memory that never comes back, so growth is judged on a series' floor: at each moment,
 * the least that it ever is from then on. A sawtooth has a flat floor, and a cache that filled once
 * has a floor that rises in only a part of the time. */
#include "view/trend.h"

#include "profile/sampling.h"
#include "view/sites.h"

enum { PARTS = 3 };

void trend_add(struct trend *trend, const struct profile *profile, const struct view *view,
               const char *path, int64_t modified)
{
    CLEANUP(sites_close) struct sites sites;
    sites_open(&sites, profile, view);
    vec_each (site, &sites.list) {
        if (!site->flat.value)
            continue;
        uint32_t index = intern_text(&trend->names, site->name);
        if (index == trend->sites.len)
            vec_push(&trend->sites, {.name = intern_get(&trend->names, index)});
        struct trend_site *series = &trend->sites.at[index];
        while (series->values.len < trend->totals.len)
            vec_push(&series->values, 0);
        vec_push(&series->values, site->flat.value);
        series->variance = fmax(series->variance, site->flat.variance);
        series->file = intern_copy(&trend->files, site->file);
        series->line = site->line;
    }
    vec_push(&trend->totals, sites.total.value);
    vec_push(&trend->paths, path);
    vec_push(&trend->times, (double)(profile->time_nanos ? profile->time_nanos : modified) / 1e9);
    trend->uses_file_times |= !profile->time_nanos;
}

static double least_squares_slope(const int64_t *values, const double *times, size_t count)
{
    double mean = 0, spread = 0, together = 0;
    for (size_t i = 0; i < count; i++)
        mean += times[i] / (double)count;
    for (size_t i = 0; i < count; i++) {
        spread += (times[i] - mean) * (times[i] - mean);
        together += (times[i] - mean) * (double)(values[i] - values[0]);
    }
    return spread > 0 ? together / spread : 0;
}

/* What a series of at least two values did. */
struct movement {
    double rises, falls;            /* The sums of all steps up, and of all steps down. */
    double growth;                  /* How far the floor rose from the first value to the last. */
    double even_part;               /* How far it would have risen in each part, at an even pace. */
    double least_part, latest_part; /* How far it rose in its slowest part, and in its last. */
    size_t real_steps;              /* The steps in which it rose at over a quarter of that pace. */
};

static struct movement measure(const int64_t *values, size_t count)
{
    struct movement movement = {.least_part = INFINITY};
    AUTO_FREE double *floors = alloc_zeroed(count, sizeof *floors);
    floors[count - 1] = (double)values[count - 1];
    for (size_t i = count - 1; i; i--) {
        double step = (double)(values[i] - values[i - 1]);
        floors[i - 1] = fmin(floors[i], (double)values[i - 1]);
        movement.rises += fmax(step, 0);
        movement.falls += fmax(-step, 0);
    }
    size_t parts = MIN(PARTS, count - 1);
    movement.growth = floors[count - 1] - floors[0];
    movement.even_part = movement.growth / (double)parts;
    for (size_t part = 0; part < parts; part++) {
        movement.latest_part =
            floors[(part + 1) * (count - 1) / parts] - floors[part * (count - 1) / parts];
        movement.least_part = fmin(movement.least_part, movement.latest_part);
    }
    for (size_t i = 1; i < count; i++)
        movement.real_steps += floors[i] - floors[i - 1] > movement.growth / (double)count / 4;
    return movement;
}

/* tests/unit/test_trend.c has a series for each outcome. The fractions guard against an outcome
 * that one odd snapshot, or the chance of sampling, could change. */
static enum pattern_of_growth classify(const struct trend_site *site)
{
    const int64_t *values = site->values.at;
    size_t count = site->values.len;
    if (count < 2)
        return STAYS_FLAT;
    struct movement moved = measure(values, count);
    double net = moved.rises - moved.falls, noise = sampling_noise(site->variance);
    bool is_only_rounding = moved.rises + moved.falls <= noise / 1000;
    bool is_only_noise = fabs(net) <= noise / 2 && fmax(moved.rises, moved.falls) <= noise;
    if (is_only_rounding || is_only_noise)
        return STAYS_FLAT;
    if (net < 0 && moved.rises < moved.falls / 4)
        return SHRINKS;
    /* A leak under a sawtooth still lifts the floor in each part; chance does so only a little. */
    bool rises_in_each_part = moved.least_part >= moved.even_part / 4;
    bool outgrows_its_dips = moved.growth >= moved.falls / (double)count * 2;
    if (net > noise / 2 && rises_in_each_part && outgrows_its_dips)
        return GROWS_STEADILY;
    if (moved.falls > moved.rises / 4)
        return FLUCTUATES;
    bool is_still_rising = moved.real_steps >= 2 && values[count - 1] > values[count - 2];
    return is_still_rising && moved.latest_part >= moved.even_part ? GROWS_LATELY : LEVELLED_OFF;
}

static int by_rank(const void *left, const void *right)
{
    const struct trend_site *a = left, *b = right;
    if (a->pattern != b->pattern)
        return COMPARE(a->pattern, b->pattern);
    int order = COMPARE(fabs(b->slope), fabs(a->slope));
    if (!order)
        order = COMPARE(*vec_last(&b->values), *vec_last(&a->values));
    return order ? order : strcmp(a->name, b->name);
}

/* Files that were copied together have times that say nothing. */
static void settle_times(struct trend *trend)
{
    double first = trend->times.at[0];
    trend->has_clock = *vec_last(&trend->times) - first >= (trend->uses_file_times ? 1 : 1e-3);
    for (size_t i = 1; i < trend->times.len; i++)
        trend->has_clock &= trend->times.at[i] >= trend->times.at[i - 1];
    for (size_t i = 0; i < trend->times.len; i++)
        trend->times.at[i] = trend->has_clock ? trend->times.at[i] - first : (double)i;
}

void trend_rank(struct trend *trend)
{
    settle_times(trend);
    vec_each (site, &trend->sites) {
        while (site->values.len < trend->totals.len)
            vec_push(&site->values, 0);
        site->pattern = classify(site);
        site->slope = site->pattern == STAYS_FLAT
                          ? 0
                          : least_squares_slope(site->values.at, trend->times.at, site->values.len);
    }
    vec_sort(&trend->sites, by_rank);
}

void trend_free(struct trend *trend)
{
    vec_each (site, &trend->sites)
        vec_free(&site->values);
    vec_free(&trend->sites);
    vec_free(&trend->totals);
    vec_free(&trend->paths);
    vec_free(&trend->times);
    intern_free(&trend->names);
    intern_free(&trend->files);
}

const char *trend_pattern_name(enum pattern_of_growth pattern)
{
    static const char *const names[] = {"steady",      "lately", "levelled",
                                        "up and down", "flat",   "shrinks"};
    return names[pattern];
}
