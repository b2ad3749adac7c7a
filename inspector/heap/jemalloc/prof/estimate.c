#include "heap/jemalloc/prof/estimate.h"

#include "base/text.h"
#include "profile/edit.h"
#include "profile/sampling.h"

/* The shifted_unbiased counters hold eight times the count. MIN_LARGE_SIZE is the smallest large
 * size class with pages of 4 KiB. */
enum { COUNT_SHIFT = 8, MIN_LARGE_SIZE = 16 << 10 };

/* Rounds up to one of jemalloc's size classes, of which each doubling has four. */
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

static bool may_overcount(const struct prof_tables *tables, struct counters counters)
{
    return tables->large_sizes_in_pages && tables->samples.period > 1 &&
           counters.bytes > MIN_LARGE_SIZE;
}

/* Estimates the objects and bytes that a record stands for. 5.3 keeps unbiased counters. Older
 * releases are scaled as jeprof does it, by the mean size in `whole`, the sum over all the stack's
 * threads. */
static struct weights estimate(const struct prof_tables *tables, struct counters counters,
                               struct counters whole)
{
    double period = (double)tables->samples.period;
    struct weights raw = {(double)counters.objects, (double)counters.bytes};
    if (!counters.objects || tables->samples.period == 1)
        return raw;
    if (tables->has_unbiased) {
        if (!may_overcount(tables, counters) || !is_of_one_class(counters, period))
            return (struct weights){(double)counters.shifted_unbiased_objects / COUNT_SHIFT,
                                    (double)counters.unbiased_bytes};
        whole = counters;
    }
    double chance = sampling_chance((double)whole.bytes / (double)whole.objects, period);
    return (struct weights){raw.objects / chance, raw.bytes / chance};
}

static bool has_weights(const struct prof_tables *tables, size_t record)
{
    return tables->weights.len && tables->weights.at[record].objects > 0;
}

/* Returns an upper bound in bytes. A size class is at most a quarter larger than an object in
 * it. */
static double max_overcount(const struct prof_tables *tables)
{
    double most = 0;
    for (size_t i = 0; i < tables->records.len; i++) {
        struct counters live = tables->records.at[i].live;
        if (may_overcount(tables, live) && !has_weights(tables, i) &&
            !is_of_one_class(live, (double)tables->samples.period))
            most += fmin((double)live.bytes / 4, (double)(live.unbiased_bytes - live.bytes));
    }
    return most;
}

bool estimate_may_overcount(const struct prof_tables *tables, double share)
{
    double total = 0;
    vec_each (record, &tables->records)
        total += (double)record->live.unbiased_bytes;
    return max_overcount(tables) > total * share;
}

static bool is_of_first_allocation(const struct prof_tables *tables,
                                   const struct prof_record *record)
{
    const struct prof_thread *thread = &tables->threads.at[record->thread];
    return tables->samples_first && !record->uid && !thread->uid && !thread->discrim;
}

static void warn_of_state(const struct prof_tables *tables, note_vec *notes)
{
    bool was_reset = false;
    size_t inactive = 0;
    vec_each (thread, &tables->threads) {
        was_reset |= thread->expired;
        inactive += thread->is_inactive && !thread->expired;
    }
    if (inactive)
        notes_add(notes, NOTE_THREADS_INACTIVE,
                  "sampling is off in %zu thread%s (thread.prof.active or prof_thread_active_init "
                  "is false), so their objects are not in the profile",
                  inactive, plural(inactive));
    if (estimate_may_overcount(tables, 0.01))
        notes_add(notes, NOTE_OVERCOUNT,
                  "this jemalloc overstates large objects in its own counters, so the total may be "
                  "up to %s too high; disable_large_size_classes:false avoids that",
                  human_bytes(max_overcount(tables)).text);
    if (was_reset)
        notes_add_fact(notes, NOTE_RESET, "reset",
                       "objects from before the last prof.reset are not counted");
    if (tables->samples.is_paused)
        notes_add(
            notes, NOTE_SAMPLING_PAUSED,
            "sampling is paused (prof.active is false), so newer objects are not in the profile");
    else if (tables->started_late)
        notes_add(
            notes, NOTE_SAMPLING_LATE,
            "sampling was switched on after the start, so older objects are not in the profile");
    bool has_only_first = tables->records.len == 1 && tables->samples.period > 1 &&
                          tables->records.at->live.objects == 1 &&
                          is_of_first_allocation(tables, tables->records.at);
    if ((!tables->records.len || has_only_first) && tables->samples.complete)
        notes_add(notes, NOTE_NOTHING_SAMPLED,
                  "profiling is on, but no live object is sampled; if the heap is small, lower "
                  "lg_prof_sample");
}

/* Corrects an estimate for one sample that was certain to be taken, and so stands only for
 * itself. */
static void unscale_one(struct weights *estimate, struct counters counters)
{
    if (!counters.objects)
        return;
    double share = 1 / (double)counters.objects;
    estimate->objects += 1 - estimate->objects * share;
    estimate->bytes += ((double)counters.bytes - estimate->bytes) * share;
}

/* A name that the program set with thread.prof.name takes precedence over the kernel's name. */
static uint32_t label_thread(const struct heap *heap, const struct prof_thread *thread,
                             const struct sample_labels *labels, struct profile *profile)
{
    bool is_live = thread->attached && !thread->expired;
    const char *name = *thread->name || !is_live
                           ? thread->name
                           : labels->thread_name(labels->context, heap, thread->uid);
    return profile_thread_labels(profile, thread->uid, name, labels->heap);
}

struct stack_sums {
    struct counters live, accumulated;
};

static struct stack_sums *sum_by_stack(const struct prof_tables *tables)
{
    struct stack_sums *sums = alloc_zeroed(tables->stacks.len, sizeof *sums);
    vec_each (record, &tables->records) {
        if (record->stack == NONE)
            continue;
        sums[record->stack].live.objects += record->live.objects;
        sums[record->stack].live.bytes += record->live.bytes;
        sums[record->stack].accumulated.objects += tables_accumulated(tables, record).objects;
        sums[record->stack].accumulated.bytes += tables_accumulated(tables, record).bytes;
    }
    return sums;
}

static void move_frames(struct prof_tables *tables, uint32_t first_location,
                        struct profile *profile)
{
    if (!first_location && !profile->frames.len && tables->frames.len) {
        vec_free(&profile->frames);
        profile->frames = tables->frames;
        tables->frames = (u32_vec){0};
    }
    vec_each (frame, &tables->frames)
        vec_push(&profile->frames, first_location + *frame);
    vec_free(&tables->frames);
}

void estimate_into(const struct heap *heap, struct samples *samples,
                   const struct sample_labels *labels, struct profile *profile)
{
    struct prof_tables *tables = (struct prof_tables *)samples;
    size_t first_sample = profile->samples.len;
    uint32_t first_location = (uint32_t)profile->locations.len;
    uint32_t first_frame = (uint32_t)profile->frames.len, lost = NONE;
    /* Every frame is a return address. One byte less lies inside the call instruction. */
    vec_each (address, &tables->addresses)
        vec_push(&profile->locations, {.address = *address ? *address - 1 : 0, .mapping = NONE});
    move_frames(tables, first_location, profile);
    vec_reserve(&profile->samples, tables->records.len);
    vec_reserve(&profile->values, tables->records.len * profile->types.len);

    AUTO_VEC u32_vec of_thread = {0};
    vec_each (thread, &tables->threads)
        vec_push(&of_thread, label_thread(heap, thread, labels, profile));
    AUTO_FREE struct stack_sums *sums = tables->has_unbiased ? NULL : sum_by_stack(tables);
    double carry[ACCUM_TYPES] = {0};
    for (size_t i = 0; i < tables->records.len; i++) {
        const struct prof_record *record = &tables->records.at[i];
        struct sample sample = {.labels = vec_at(&of_thread, record->thread),
                                .sampled = record->live.objects};
        struct counters accumulated = tables_accumulated(tables, record);
        struct stack_sums whole = {record->live, accumulated};
        if (record->stack != NONE) {
            sample.first_frame = first_frame + tables->stacks.at[record->stack].first_frame;
            sample.depth = tables->stacks.at[record->stack].depth;
            whole = sums ? sums[record->stack] : whole;
        } else {
            if (lost == NONE) {
                lost = (uint32_t)profile->frames.len;
                vec_push(&profile->frames, profile_add_marker(profile, FRAME_LOST));
            }
            sample.first_frame = lost;
            sample.depth = 1;
        }
        struct weights live = estimate(tables, record->live, whole.live);
        struct weights all = estimate(tables, accumulated, whole.accumulated);
        if (has_weights(tables, i)) {
            all.objects += tables->weights.at[i].objects - live.objects;
            all.bytes += tables->weights.at[i].bytes - live.bytes;
            live = tables->weights.at[i];
        }
        if (is_of_first_allocation(tables, record)) {
            /* If any of the stack's objects was freed, it is likely that the first was. */
            if (record->live.objects >= accumulated.objects)
                unscale_one(&live, record->live);
            unscale_one(&all, accumulated);
        }
        sampling_fill_values(profile_add_sample(profile, sample), profile->types.len, live, all,
                             carry);
    }
    notes_copy(&profile->notes, &tables->samples.notes);
    profile_mark_truncated(profile, first_sample, tables->frame_limit);
    warn_of_state(tables, &profile->notes);
}
