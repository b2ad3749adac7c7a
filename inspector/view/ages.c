#include "view/ages.h"

#include <math.h>

/* With prof_time_resolution:high, jemalloc uses the calendar's clock. No machine is up for 30
 * years. */
#define EARLIEST_REAL_TIME 1000000000000000000ULL
#define MIN_LEAK_SECONDS 1.0
/* A leak's objects must fill three of the four quarters of the span of their ages. Two bursts, such
 * as one at start-up and one just now, fill only two. */
enum { SPAN_PARTS = 4, MIN_BUSY_PARTS = 3 };

static double age_of(const struct object *object, struct clocks now)
{
    int64_t clock = object->time >= EARLIEST_REAL_TIME ? now.real : now.monotonic;
    return object->time ? fmax((double)clock - (double)object->time, 0) / 1e9 : NAN;
}

static struct clocks newest_times(const object_vec *objects)
{
    struct clocks newest = {0};
    vec_each (object, objects) {
        int64_t *clock = object->time >= EARLIEST_REAL_TIME ? &newest.real : &newest.monotonic;
        *clock = MAX(*clock, (int64_t)(object->time & INT64_MAX));
    }
    return newest;
}

struct sample_facts {
    uint32_t site; /* NONE if the filters exclude it */
    const char *thread;
};

/* Returns a new array with an entry for each sample. */
static struct sample_facts *describe_samples(struct ages *ages, const struct view *view,
                                             const struct object_filter *filter)
{
    const struct profile *profile = ages->profile;
    struct sample_facts *facts = alloc_zeroed(profile->samples.len, sizeof *facts);
    AUTO_FREE bool *in_focus = alloc_zeroed(names_count(&ages->names), sizeof *in_focus);
    AUTO_VEC u32_vec stack = {0};
    for (uint32_t id = 0; id < names_count(&ages->names); id++)
        in_focus[id] =
            !view->focus || !regexec(view->focus, names_text(&ages->names, id), 0, NULL, 0);
    for (size_t i = 0; i < profile->samples.len; i++) {
        const struct sample *sample = &profile->samples.at[i];
        const struct label *thread = profile_find_label(profile, sample, LABEL_THREAD);
        facts[i] = (struct sample_facts){NONE, thread ? profile_text(profile, thread->text) : NULL};
        if (filter->thread && (!thread || regexec(filter->thread, facts[i].thread, 0, NULL, 0)))
            continue;
        bool passes = false;
        names_of_stack(&ages->names, sample, (struct stack_start){0}, &stack);
        vec_each (id, &stack)
            passes |= in_focus[*id];
        names_of_stack(&ages->names, sample, wrappers_skip(&ages->wrappers, sample), &stack);
        facts[i].site = passes && stack.at ? stack.at[0] : NONE;
    }
    return facts;
}

static int by_site_and_age(const void *left, const void *right)
{
    const struct aged_object *a = left, *b = right;
    return a->site != b->site ? COMPARE(a->site, b->site) : COMPARE(b->object.time, a->object.time);
}

static int by_size_and_age(const void *left, const void *right)
{
    const struct object *a = &((const struct aged_object *)left)->object,
                        *b = &((const struct aged_object *)right)->object;
    if (a->usable != b->usable)
        return COMPARE(b->usable, a->usable);
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->address, b->address);
}

static int by_suspicion(const void *left, const void *right)
{
    const struct site_ages *a = left, *b = right;
    if (a->comes_first != b->comes_first)
        return b->comes_first ? 1 : -1;
    return COMPARE(b->estimate.bytes, a->estimate.bytes) * 2 + COMPARE(a->name, b->name);
}

/* Start-up data is made in a moment, and what comes and goes is all young. A leak has objects of
 * every age. `objects` are one site's, youngest first. */
static bool is_spread_like_a_leak(const struct aged_object *objects, size_t count, double heap_age,
                                  bool frees)
{
    double youngest = objects[0].age, span = objects[count - 1].age - youngest;
    /* A queue has objects of every age too, up to its length. So a site that is known to free, as
     * prof_accum can tell, must span most of the heap's life. */
    if (!(span >= fmax(MIN_LEAK_SECONDS, heap_age * (frees ? 0.75 : 0.25))))
        return false;
    size_t in_part[SPAN_PARTS] = {0}, busy_parts = 0;
    for (size_t i = 0; i < count; i++)
        in_part[(size_t)fmin(fmax((objects[i].age - youngest) / span * SPAN_PARTS, 0),
                             SPAN_PARTS - 1)]++;
    for (size_t part = 0; part < SPAN_PARTS; part++)
        busy_parts += in_part[part] > count / 20;
    return busy_parts >= MIN_BUSY_PARTS;
}

static size_t end_of_site(const struct ages *ages, size_t first)
{
    size_t end = first;
    while (end < ages->objects.len && ages->objects.at[end].site == ages->objects.at[first].site)
        end++;
    return end;
}

/* Returns a new array, by the id of a site's name. It runs before the filters of size and age, so
 * that those do not change which site is a suspect. */
static bool *find_suspects(const struct ages *ages, const struct sample_facts *facts,
                           double heap_age)
{
    const struct profile *profile = ages->profile;
    bool *is_suspect = alloc_zeroed(names_count(&ages->names), sizeof *is_suspect);
    AUTO_FREE bool *frees = alloc_zeroed(names_count(&ages->names), sizeof *frees);
    for (size_t i = 0; profile->types.len == ACCUM_TYPES && i < profile->samples.len; i++)
        if (facts[i].site != NONE &&
            profile_values(profile, &profile->samples.at[i])[FREED_OBJECTS])
            frees[facts[i].site] = true;
    for (size_t first = 0, end; first < ages->objects.len; first = end) {
        uint32_t site = ages->objects.at[first].site;
        end = end_of_site(ages, first);
        is_suspect[site] =
            is_spread_like_a_leak(ages->objects.at + first, end - first, heap_age, frees[site]);
    }
    return is_suspect;
}

static void apply_filter(struct ages *ages, const struct object_filter *filter)
{
    size_t kept = 0;
    vec_each (aged, &ages->objects)
        if (aged->object.usable >= filter->min_size &&
            (!(filter->min_age > 0) || aged->age >= filter->min_age) &&
            (!filter->addresses.end || range_has(filter->addresses, aged->object.address)))
            ages->objects.at[kept++] = *aged;
    ages->objects.len = kept;
}

static void sum_sites(struct ages *ages, const bool *is_suspect)
{
    const struct aged_object *all = ages->objects.at;
    double total = 0;
    vec_each (aged, &ages->objects)
        total += aged->weight * (double)aged->object.usable;
    for (size_t first = 0, end; first < ages->objects.len; first = end) {
        end = end_of_site(ages, first);
        struct site_ages site = {.name = all[first].site,
                                 .objects = end - first,
                                 .youngest = all[first].age,
                                 .median = all[(first + end) / 2].age,
                                 .oldest = all[end - 1].age,
                                 .is_suspect = is_suspect[all[first].site]};
        for (size_t i = first; i < end; i++) {
            site.bytes += all[i].object.usable;
            site.estimate.objects += all[i].weight;
            site.estimate.bytes += all[i].weight * (double)all[i].object.usable;
        }
        site.comes_first = site.is_suspect && site.estimate.bytes >= total / 100;
        vec_push(&ages->sites, site);
    }
    vec_sort(&ages->sites, by_suspicion);
}

/* Each object's weight follows from its size, and is then fitted so that a stack's objects add up
 * to its bytes in the profile. */
static void weigh_objects(struct ages *ages)
{
    const struct profile *profile = ages->profile;
    AUTO_FREE double *sums = alloc_zeroed(profile->samples.len, sizeof *sums);
    vec_each (aged, &ages->objects) {
        aged->weight = 1 / sampling_chance((double)aged->object.usable, (double)profile->period);
        sums[aged->object.record] += aged->weight * (double)aged->object.usable;
    }
    vec_each (aged, &ages->objects)
        aged->weight *= (double)profile_values(
                            profile, &profile->samples.at[aged->object.record])[INUSE_SPACE] /
                        sums[aged->object.record];
}

void ages_open(struct ages *ages, const struct profile *profile, const object_vec *objects,
               struct clocks now, const struct view *view, const struct object_filter *filter)
{
    *ages = (struct ages){.profile = profile};
    names_open(&ages->names, profile, BY_FUNCTION);
    wrappers_find(&ages->wrappers, profile, view);
    AUTO_FREE struct sample_facts *facts = describe_samples(ages, view, filter);
    now = now.real ? now : newest_times(objects);
    double heap_age = 0;
    vec_each (object, objects) {
        struct sample_facts of_sample = facts[object->record];
        heap_age = fmax(heap_age, age_of(object, now));
        if (of_sample.site != NONE)
            vec_push(&ages->objects, {.object = *object,
                                      .age = age_of(object, now),
                                      .site = of_sample.site,
                                      .thread = of_sample.thread});
    }
    weigh_objects(ages);
    vec_sort(&ages->objects, by_site_and_age);
    AUTO_FREE bool *is_suspect = find_suspects(ages, facts, heap_age);
    apply_filter(ages, filter);
    sum_sites(ages, is_suspect);
    vec_sort(&ages->objects, by_size_and_age);
}

void ages_close(struct ages *ages)
{
    names_close(&ages->names);
    wrappers_free(&ages->wrappers);
    vec_free(&ages->objects);
    vec_free(&ages->sites);
}
