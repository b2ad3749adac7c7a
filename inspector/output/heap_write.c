/* Writes a profile as jemalloc's heap_v2 text. That text holds sampled counts, which jeprof scales
 * up by each line's mean size. So each line must hold the counts that jeprof will turn back into
 * our estimates. */
#include "base/text.h"
#include "output/format.h"
#include "profile/sampling.h"

struct pair {
    uint64_t objects, bytes;
};

/* One estimate may take two lines. */
struct lines {
    struct pair pairs[2];
};

bool heap_check(const struct profile *profile, struct error *error)
{
    bool negative = false;
    vec_each (value, &profile->values)
        negative |= *value < 0;
    return (sampling_in_use(profile).objects != NONE && !negative && !profile->is_difference) ||
           fail(error, "the heap format holds only in-use objects and bytes, and no differences; "
                       "use -f pprof");
}

/* Finds, by bisection, the bytes that `objects` samples must show to be scaled up to `estimate`. */
static double bytes_for(double objects, double estimate, double period)
{
    double low = 0, high = estimate;
    while (high - low > 0.25 && high - low > high * 1e-15) {
        double middle = (low + high) / 2;
        if (middle * jeprof_scale(objects, middle, period) < estimate)
            low = middle;
        else
            high = middle;
    }
    return fmax(round((low + high) / 2), 1);
}

/* A stack of mixed sizes has no mean that gives both its objects and its bytes. All samples but one
 * then go on a line of small objects, and the last makes up the bytes. */
static struct lines split(double samples, struct weights estimate, double mean, double period)
{
    double many = samples - 1, low = many, high = fmax(ceil(mean * many), many);
    while (high - low > 1) {
        double bytes = floor((low + high) / 2), factor = jeprof_scale(many, bytes, period);
        double rest = bytes_for(1, estimate.bytes - bytes * factor, period);
        if (many * factor + jeprof_scale(1, rest, period) > estimate.objects)
            low = bytes;
        else
            high = bytes;
    }
    double rest = bytes_for(1, estimate.bytes - high * jeprof_scale(many, high, period), period);
    return (struct lines){{{(uint64_t)many, (uint64_t)high}, {1, (uint64_t)rest}}};
}

/* Turns an estimate back into sampled counts. `sampled` is 0 if their number is not known. */
static struct lines unscale(int64_t objects, int64_t bytes, uint64_t sampled, double period)
{
    struct weights estimate = {(double)objects, (double)bytes};
    if (!bytes)
        return (struct lines){0};
    /* Any sample is scaled to a period or more. A line without objects is taken as it is. */
    if (estimate.bytes < 0.99 * period)
        return (struct lines){{{0, (uint64_t)bytes}}};
    double samples =
        (double)(sampled ? sampled : sampling_infer_count(MAX(objects, 1), bytes, (int64_t)period));
    samples = fmax(fmin(samples, floor(estimate.bytes / period)), 1);
    double shown = bytes_for(samples, estimate.bytes, period);
    double miss = fabs(samples * jeprof_scale(samples, shown, period) - estimate.objects);
    if (period > 1 && samples > 1 && samples < 0x1p40 && shown < 0x1p50 &&
        miss > 1 + estimate.objects / 1000)
        return split(samples, estimate, shown / samples, period);
    /* At a period of 1 only the tiniest objects are scaled at all. This writes what jemalloc 5.3
     * writes for them. */
    if (period <= 1) {
        double chance = 1 / jeprof_scale(samples, estimate.bytes, period);
        bool matters = samples * (1 - chance) >= 0.5;
        return (struct lines){
            {{(uint64_t)round(samples * chance),
              (uint64_t)(matters ? round(estimate.bytes * chance) : estimate.bytes)}}};
    }
    return (struct lines){{{(uint64_t)samples, (uint64_t)shown}}};
}

struct row {
    uint32_t sample, thread;
    struct pair live, accumulated;
};

struct thread {
    const char *name;
    int64_t uid;
    struct pair live, accumulated;
};

static void write_counts(FILE *out, const struct thread *thread, struct pair live,
                         struct pair accumulated)
{
    if (thread)
        fprintf(out, "  t%lld", (long long)thread->uid);
    else
        fputs("  t*", out);
    fprintf(out, ": %llu: %llu [%llu: %llu]", (unsigned long long)live.objects,
            (unsigned long long)live.bytes, (unsigned long long)accumulated.objects,
            (unsigned long long)accumulated.bytes);
}

static void add_row(struct thread *sum, const struct row *row)
{
    sum->live =
        (struct pair){sum->live.objects + row->live.objects, sum->live.bytes + row->live.bytes};
    sum->accumulated = (struct pair){sum->accumulated.objects + row->accumulated.objects,
                                     sum->accumulated.bytes + row->accumulated.bytes};
}

typedef VEC(struct row) row_vec;
typedef VEC(struct thread) thread_vec;

static uint32_t thread_of(const struct profile *profile, const struct sample *sample,
                          struct map *by_uid, thread_vec *threads)
{
    const struct label *uid = profile_find_label(profile, sample, LABEL_THREAD_UID);
    const struct label *name = profile_find_label(profile, sample, LABEL_THREAD);
    int64_t number = uid ? uid->number & INT64_MAX : name ? (int64_t)name->text + UINT32_MAX : 0;
    uint32_t *index = map_at(by_uid, (uint64_t)number);
    if (*index == NONE) {
        *index = (uint32_t)threads->len;
        vec_push(threads, {.name = name ? profile_text(profile, name->text) : "", .uid = number});
    }
    return *index;
}

static void make_rows(const struct profile *profile, double period, row_vec *rows,
                      thread_vec *threads)
{
    struct type_pair in_use = sampling_in_use(profile);
    uint32_t objects = profile_find_type(profile, "alloc_objects"),
             bytes = profile_find_type(profile, "alloc_space");
    CLEANUP(map_free) struct map by_uid = {0};
    vec_each (sample, &profile->samples) {
        const int64_t *values = profile_values(profile, sample);
        struct lines live = unscale(values[in_use.objects], values[in_use.bytes], sample->sampled,
                                    period),
                     all = {0};
        if (objects != NONE && bytes != NONE)
            all = unscale(values[objects], values[bytes], 0, period);
        for (size_t i = 0; i < COUNT_OF(live.pairs); i++)
            if (live.pairs[i].bytes || all.pairs[i].bytes)
                vec_push(rows, {(uint32_t)(sample - profile->samples.at),
                                thread_of(profile, sample, &by_uid, threads), live.pairs[i],
                                all.pairs[i]});
    }
}

static void write_stack(FILE *out, const struct profile *profile, const struct sample *sample)
{
    /* jeprof takes a stack's first address as it is, and ignores a stack that has none. */
    bool any = false;
    fputc('@', out);
    for (uint32_t i = 0; i < sample->depth; i++) {
        uint64_t address = profile->locations.at[profile_stack(profile, sample)[i]].address;
        if (address)
            fprintf(out, " 0x%llx", (unsigned long long)address + 1);
        any |= address != 0;
    }
    fputs(any ? "\n" : " 0x1\n", out);
}

void heap_write(const struct profile_output *output, FILE *out)
{
    const struct profile *profile = output->profile;
    int64_t period = MAX(profile->period, 1);
    AUTO_VEC row_vec rows = {0};
    AUTO_VEC thread_vec threads = {0};
    struct thread total = {0};
    make_rows(profile, (double)period, &rows, &threads);
    vec_each (row, &rows) {
        add_row(&total, row);
        add_row(&vec_at(&threads, row->thread), row);
    }
    fprintf(out, "heap_v2/%lld\n", (long long)period);
    write_counts(out, NULL, total.live, total.accumulated);
    vec_each (thread, &threads) {
        AUTO_FREE char *name = text_printable(thread->name);
        fputc('\n', out);
        write_counts(out, thread, thread->live, thread->accumulated);
        fprintf(out, "%s%s", *name ? " " : "", name);
    }
    fputc('\n', out);
    /* jeprof adds up records that have the same stack. */
    vec_each (row, &rows) {
        write_stack(out, profile, &profile->samples.at[row->sample]);
        write_counts(out, NULL, row->live, row->accumulated);
        fputc('\n', out);
        write_counts(out, &threads.at[row->thread], row->live, row->accumulated);
        fputc('\n', out);
    }
    fputs("\nMAPPED_LIBRARIES:\n", out);
    vec_each (mapping, &profile->mappings) {
        AUTO_FREE char *path = text_printable(profile_text(profile, mapping->path));
        fprintf(out, "%08llx-%08llx r-xp %08llx 00:00 0 %s\n",
                (unsigned long long)mapping->range.start, (unsigned long long)mapping->range.end,
                (unsigned long long)mapping->offset, path);
    }
}
