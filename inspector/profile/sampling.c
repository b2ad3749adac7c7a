#include "profile/sampling.h"

uint64_t sampling_infer_count(int64_t objects, int64_t bytes, int64_t period)
{
    double count = fabs((double)objects);
    if (!objects)
        return 0;
    count *= sampling_chance(fabs((double)bytes) / count, (double)period);
    return (uint64_t)fmax(round(count), 1);
}

struct type_pair sampling_pair(const struct profile *profile, uint32_t type)
{
    const char *name = profile_text(profile, profile->types.at[type].type);
    int stem = (int)strcspn(name, "_");
    AUTO_FREE char *objects = text_format("%.*s_objects", stem, name);
    AUTO_FREE char *bytes = text_format("%.*s_space", stem, name);
    return (struct type_pair){type, profile_find_type(profile, objects),
                              profile_find_type(profile, bytes), !strcmp(bytes, "inuse_space")};
}

struct type_pair sampling_in_use(const struct profile *profile)
{
    uint32_t objects = profile_find_type(profile, "inuse_objects"),
             bytes = profile_find_type(profile, "inuse_space");
    return objects == NONE || bytes == NONE ? (struct type_pair){NONE, NONE, NONE, true}
                                            : (struct type_pair){bytes, objects, bytes, true};
}

struct support sampling_support(const struct profile *profile, const struct sample *sample,
                                struct type_pair pair)
{
    if (pair.objects == NONE || pair.bytes == NONE)
        return (struct support){0};
    const int64_t *values = profile_values(profile, sample);
    double objects = fabs((double)values[pair.objects]), value = (double)values[pair.type];
    double samples =
        (double)(pair.in_use ? sample->sampled
                             : sampling_infer_count(values[pair.objects], values[pair.bytes],
                                                    profile->period));
    if (!(samples > 0 && objects > 0))
        return (struct support){0};
    /* Each sample stands for value / samples, and was taken with this chance. */
    double size = fabs((double)values[pair.bytes]) / objects;
    double missed = 1 - sampling_chance(size, (double)profile->period);
    return (struct support){samples, value * value / samples * missed};
}

void sampling_fill_values(int64_t *values, size_t count, struct weights live, struct weights all,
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
