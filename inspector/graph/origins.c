#include "graph/origins.h"

#include "base/sort.h"
#include "profile/sampling.h"

static int by_object(const void *left, const void *right)
{
    return COMPARE(((const struct origin *)left)->object, ((const struct origin *)right)->object);
}

void origins_open(struct origins *origins, const struct graph *graph, const struct profile *profile,
                  const object_vec *objects, const struct view *view)
{
    *origins = (struct origins){.profile = profile};
    names_open(&origins->names, profile, view->by == BY_THREAD ? BY_FUNCTION : view->by);
    wrappers_find(&origins->wrappers, profile, view);
    AUTO_FREE double *bytes = alloc_zeroed(profile->samples.len, sizeof *bytes);
    vec_each (object, objects) {
        double weight = 1 / sampling_chance((double)object->usable, (double)profile->period);
        uint32_t number = index_find(&graph->index, object->address).object;
        if (object->record >= profile->samples.len)
            continue;
        bytes[object->record] += weight * (double)object->usable;
        if (number != NONE)
            vec_push(&origins->list, {number, object->record, weight});
    }
    /* The profile may know that a sample was certain to be taken, and so stands for fewer objects
     * than its size suggests. The factor only allows for rounding. */
    vec_each (origin, &origins->list) {
        double estimate =
            (double)profile_values(profile, &profile->samples.at[origin->sample])[INUSE_SPACE];
        if (estimate < 0.99 * bytes[origin->sample])
            origin->weight = fmax(origin->weight * estimate / bytes[origin->sample], 1);
    }
    vec_sort(&origins->list, by_object);
}

void origins_close(struct origins *origins)
{
    names_close(&origins->names);
    wrappers_free(&origins->wrappers);
    vec_free(&origins->list);
    vec_free(&origins->stack);
}

const struct origin *origins_find(const struct origins *origins, uint32_t object)
{
    uint64_t key = object;
    size_t rank = vec_rank(&origins->list, object, key);
    return rank && origins->list.at[rank - 1].object == object ? &origins->list.at[rank - 1] : NULL;
}

static struct stack stack_from(struct origins *origins, const struct sample *sample,
                               struct stack_start start)
{
    names_of_stack(&origins->names, sample, start, &origins->stack);
    return (struct stack){origins->stack.at, origins->stack.len};
}

struct stack origins_stack(struct origins *origins, uint32_t sample)
{
    return stack_from(origins, &origins->profile->samples.at[sample], (struct stack_start){0});
}

struct stack origins_stack_from_site(struct origins *origins, uint32_t index)
{
    const struct sample *sample = &origins->profile->samples.at[index];
    return stack_from(origins, sample, wrappers_skip(&origins->wrappers, sample));
}

bool *origins_match(struct origins *origins, const regex_t *pattern)
{
    bool *matches = alloc_zeroed(origins->profile->samples.len, sizeof *matches);
    AUTO_FREE bool *names = alloc_zeroed(names_count(&origins->names), sizeof *names);
    for (uint32_t id = 0; id < names_count(&origins->names); id++)
        names[id] = !regexec(pattern, names_text(&origins->names, id), 0, NULL, 0);
    for (uint32_t sample = 0; sample < origins->profile->samples.len; sample++) {
        struct stack stack = origins_stack(origins, sample);
        for (size_t i = 0; i < stack.len; i++)
            matches[sample] |= names[stack.at[i]];
    }
    return matches;
}
