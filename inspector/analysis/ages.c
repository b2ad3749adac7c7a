#include "analysis/ages.h"

#include <math.h>

/* With prof_time_resolution:high, jemalloc uses the calendar's clock. No machine is up for 30
 * years. */
#define EARLIEST_REAL_TIME 1000000000000000000ULL
#define SHORTEST_OLD_AGE 1.0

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

/* A new array, beside the samples. */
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
    return a->bytes != b->bytes ? COMPARE(b->bytes, a->bytes) : COMPARE(a->name, b->name);
}

/* `is_cleared` marks the sites that have a young object, or are known to free some. */
static void sum_sites(struct ages *ages, const bool *is_cleared)
{
    vec_sort(&ages->objects, by_site_and_age);
    const struct aged_object *all = ages->objects.at;
    uint64_t total = 0;
    vec_each (aged, &ages->objects)
        total += aged->object.usable;
    for (size_t first = 0, end; first < ages->objects.len; first = end) {
        struct site_ages site = {.name = all[first].site, .youngest = all[first].age};
        for (end = first; end < ages->objects.len && all[end].site == site.name; end++)
            site.bytes += all[end].object.usable;
        site.objects = end - first;
        site.median = all[(first + end) / 2].age;
        site.oldest = all[end - 1].age;
        site.is_suspect = !is_cleared[site.name];
        /* Every program has dozens of small old objects from its start. */
        site.comes_first = site.is_suspect && site.bytes >= total / 100;
        vec_push(&ages->sites, site);
    }
    vec_sort(&ages->sites, by_suspicion);
    vec_sort(&ages->objects, by_size_and_age);
}

void ages_open(struct ages *ages, const struct profile *profile, const object_vec *objects,
               struct clocks now, const struct view *view, const struct object_filter *filter)
{
    *ages = (struct ages){.profile = profile};
    names_open(&ages->names, profile, BY_FUNCTION);
    wrappers_find(&ages->wrappers, profile, view);
    AUTO_FREE struct sample_facts *facts = describe_samples(ages, view, filter);
    AUTO_FREE bool *is_cleared = alloc_zeroed(names_count(&ages->names), sizeof *is_cleared);
    now = now.real ? now : newest_times(objects);
    double old = SHORTEST_OLD_AGE;
    vec_each (object, objects)
        old = fmax(old, age_of(object, now) / 2);
    for (size_t i = 0; profile->types.len == ACCUM_TYPES && i < profile->samples.len; i++)
        if (facts[i].site != NONE &&
            profile_values(profile, &profile->samples.at[i])[FREED_OBJECTS])
            is_cleared[facts[i].site] = true;

    vec_each (object, objects) {
        struct aged_object aged = {*object, age_of(object, now), facts[object->record].site,
                                   facts[object->record].thread};
        if (aged.site == NONE)
            continue;
        is_cleared[aged.site] |= !(aged.age >= old);
        if (object->usable >= filter->min_size &&
            (!(filter->min_age > 0) || aged.age >= filter->min_age) &&
            (!filter->addresses.end || range_has(filter->addresses, object->address)))
            vec_push(&ages->objects, aged);
    }
    sum_sites(ages, is_cleared);
}

void ages_close(struct ages *ages)
{
    names_close(&ages->names);
    wrappers_free(&ages->wrappers);
    vec_free(&ages->objects);
    vec_free(&ages->sites);
}
