#include "model/estimate.h"

#include "base/text.h"
#include "model/sampling.h"

enum { COUNT_SHIFT = 8, SMALLEST_LARGE_SIZE = 16 << 10 };

/* jemalloc's classes: four to each doubling. */
static double size_class_above(double size)
{
    double step = exp2(ceil(log2(size)) - 3);
    return ceil(size / step) * step;
}

/* Whether the unbiased bytes are those of objects that all have the mean size. */
static bool is_of_one_class(struct counters counters, double period)
{
    double objects = (double)counters.objects;
    double size = size_class_above((double)counters.bytes / objects);
    return fabs(size / sampling_chance(size, period) - (double)counters.unbiased_bytes / objects) <
           1;
}

static bool may_overcount(const struct snapshot *snapshot, struct counters counters)
{
    return snapshot->rounds_large_to_pages && snapshot->period > 1 &&
           counters.bytes > SMALLEST_LARGE_SIZE;
}

/* `whole` is the sum over the stack's threads, whose mean size jeprof scales by. */
static struct weights estimate(const struct snapshot *snapshot, struct counters counters,
                               struct counters whole)
{
    double period = (double)snapshot->period;
    struct weights raw = {(double)counters.objects, (double)counters.bytes};
    if (!counters.objects || snapshot->period == 1)
        return raw;
    if (snapshot->has_unbiased) {
        if (!may_overcount(snapshot, counters) || !is_of_one_class(counters, period))
            return (struct weights){(double)counters.shifted_unbiased_objects / COUNT_SHIFT,
                                    (double)counters.unbiased_bytes};
        whole = counters;
    }
    double chance = sampling_chance((double)whole.bytes / (double)whole.objects, period);
    return (struct weights){raw.objects / chance, raw.bytes / chance};
}

static bool has_weights(const struct snapshot *snapshot, size_t record)
{
    return snapshot->weights.len && snapshot->weights.at[record].objects > 0;
}

double estimate_overcount(const struct snapshot *snapshot)
{
    double most = 0;
    for (size_t i = 0; i < snapshot->records.len; i++) {
        struct counters live = snapshot->records.at[i].live;
        if (may_overcount(snapshot, live) && !has_weights(snapshot, i) &&
            !is_of_one_class(live, (double)snapshot->period))
            most += fmin((double)live.bytes / 4, (double)(live.unbiased_bytes - live.bytes));
    }
    return most;
}

struct stack_sums {
    struct counters live, accumulated;
};

static struct stack_sums *sum_by_stack(const struct snapshot *snapshot)
{
    struct stack_sums *sums = alloc_zeroed(snapshot->stacks.len, sizeof *sums);
    vec_each (record, &snapshot->records) {
        if (record->stack == NONE)
            continue;
        sums[record->stack].live.objects += record->live.objects;
        sums[record->stack].live.bytes += record->live.bytes;
        sums[record->stack].accumulated.objects += record->accumulated.objects;
        sums[record->stack].accumulated.bytes += record->accumulated.bytes;
    }
    return sums;
}

void estimate_fill_values(int64_t *values, size_t count, struct weights live, struct weights all,
                          double *carry)
{
    values[INUSE_OBJECTS] = round_carrying(live.objects, &carry[INUSE_OBJECTS]);
    values[INUSE_SPACE] = round_carrying(live.bytes, &carry[INUSE_SPACE]);
    if (count < ACCUM_TYPES)
        return;
    values[FREED_OBJECTS] =
        round_carrying(fmax(all.objects - live.objects, 0), &carry[FREED_OBJECTS]);
    values[FREED_SPACE] = round_carrying(fmax(all.bytes - live.bytes, 0), &carry[FREED_SPACE]);
    values[ALLOC_OBJECTS] = values[INUSE_OBJECTS] + values[FREED_OBJECTS];
    values[ALLOC_SPACE] = values[INUSE_SPACE] + values[FREED_SPACE];
}

void estimate_into(struct profile *profile, const struct snapshot *snapshot, const char *heap)
{
    size_t first_sample = profile->samples.len;
    uint32_t first_location = (uint32_t)profile->locations.len;
    uint32_t first_frame = (uint32_t)profile->frames.len, lost = NONE;
    vec_each (address, &snapshot->addresses)
        vec_push(&profile->locations, {.address = *address ? *address - 1 : 0, .mapping = NONE});
    uint32_t *frames = vec_extend(&profile->frames, snapshot->frames.len);
    for (size_t i = 0; i < snapshot->frames.len; i++)
        frames[i] = first_location + snapshot->frames.at[i];

    AUTO_VEC u32_vec labels = {0};
    vec_each (thread, &snapshot->threads)
        vec_push(&labels, profile_thread_labels(profile, thread->uid, thread->name, heap));
    AUTO_FREE struct stack_sums *sums = snapshot->has_unbiased ? NULL : sum_by_stack(snapshot);
    double carry[ACCUM_TYPES] = {0};
    for (size_t i = 0; i < snapshot->records.len; i++) {
        const struct snapshot_record *record = &snapshot->records.at[i];
        struct sample sample = {.labels = labels.at[record->thread],
                                .sampled = record->live.objects};
        struct stack_sums whole = {record->live, record->accumulated};
        if (record->stack != NONE) {
            sample.first_frame = first_frame + snapshot->stacks.at[record->stack].first_frame;
            sample.depth = snapshot->stacks.at[record->stack].depth;
            whole = sums ? sums[record->stack] : whole;
        } else {
            if (lost == NONE) {
                lost = (uint32_t)profile->frames.len;
                vec_push(&profile->frames, profile_add_marker(profile, FRAME_LOST));
            }
            sample.first_frame = lost;
            sample.depth = 1;
        }
        struct weights live = estimate(snapshot, record->live, whole.live);
        struct weights all = estimate(snapshot, record->accumulated, whole.accumulated);
        if (has_weights(snapshot, i)) {
            all.objects += snapshot->weights.at[i].objects - live.objects;
            all.bytes += snapshot->weights.at[i].bytes - live.bytes;
            live = snapshot->weights.at[i];
        }
        estimate_fill_values(profile_add_sample(profile, sample), profile->types.len, live, all,
                             carry);
    }
    notes_copy(&profile->notes, &snapshot->notes);
    estimate_mark_truncated(profile, first_sample, snapshot->frame_limit);
}

void estimate_mark_truncated(struct profile *profile, size_t first, uint32_t limit)
{
    CLEANUP(map_free) struct map moved = {0};
    uint32_t marker = NONE;
    for (size_t i = first; i < profile->samples.len; i++) {
        struct sample *sample = &profile->samples.at[i];
        if (sample->depth != limit)
            continue;
        if (marker == NONE)
            marker = profile_add_marker(profile, FRAME_TRUNCATED);
        uint32_t *longer = map_at(&moved, sample->first_frame);
        if (*longer == NONE) {
            *longer = (uint32_t)profile->frames.len;
            uint32_t *copy = vec_extend(&profile->frames, limit + 1);
            memcpy(copy, profile_stack(profile, sample), limit * sizeof *copy);
            copy[limit] = marker;
        }
        sample->first_frame = *longer;
        sample->depth++;
    }
    if (moved.len)
        notes_add(&profile->notes, NOTE_WARNING,
                  "%zu stack%s hit jemalloc's limit of %u frames; the outermost callers are cut "
                  "off, and " FRAME_TRUNCATED " stands in their place",
                  moved.len, plural(moved.len), limit);
}
