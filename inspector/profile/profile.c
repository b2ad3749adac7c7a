#include "profile/profile.h"

#include <math.h>

#include "base/text.h"

void profile_init(struct profile *profile)
{
    *profile = (struct profile){0};
    profile_string(profile, "");
    profile_add_labels(profile, (struct labels){0});
    vec_reserve(&profile->frames, 1);
}

void profile_init_heap(struct profile *profile, bool accumulates, int64_t period)
{
    static const char *const names[ACCUM_TYPES] = {"inuse_objects", "inuse_space",
                                                   "alloc_objects", "alloc_space",
                                                   "freed_objects", "freed_space"};
    profile_init(profile);
    for (size_t i = 0; i < (accumulates ? ACCUM_TYPES : INUSE_TYPES); i++)
        vec_push(&profile->types, {profile_string(profile, names[i]),
                                   profile_string(profile, i % 2 ? "bytes" : "count")});
    profile->default_type = INUSE_SPACE;
    profile->period_type.type = profile_string(profile, "space");
    profile->period_type.unit = profile_string(profile, "bytes");
    profile->period = period;
}

void profile_add_peak_types(struct profile *profile)
{
    vec_push(&profile->types,
             {profile_string(profile, "peak_objects"), profile_string(profile, "count")});
    vec_push(&profile->types,
             {profile_string(profile, PEAK_SPACE), profile_string(profile, "bytes")});
}

void profile_free(struct profile *profile)
{
    intern_free(&profile->strings);
    intern_free(&profile->functions);
    intern_free(&profile->label_sets);
    vec_free(&profile->types);
    vec_free(&profile->mappings);
    vec_free(&profile->locations);
    vec_free(&profile->lines);
    vec_free(&profile->frames);
    vec_free(&profile->samples);
    vec_free(&profile->values);
    notes_free(&profile->notes);
}

uint32_t profile_string_n(struct profile *profile, const char *text, size_t length)
{
    if (text_is_utf8(text, length))
        return intern_bytes(&profile->strings, text, length);
    AUTO_FREE char *clean = text_as_utf8(text, length);
    return intern_text(&profile->strings, clean);
}

uint32_t profile_string(struct profile *profile, const char *text)
{
    return profile_string_n(profile, text, strlen(text));
}

uint32_t profile_add_function(struct profile *profile, struct function function)
{
    return intern_bytes(&profile->functions, &function, sizeof function);
}

uint32_t profile_add_labels(struct profile *profile, struct labels labels)
{
    return intern_bytes(&profile->label_sets, labels.at, labels.len * sizeof *labels.at);
}

uint32_t profile_thread_labels(struct profile *profile, uint64_t uid, const char *name,
                               const char *heap)
{
    struct label labels[3] = {0};
    size_t count = 0;
    const char *const texts[][2] = {{LABEL_THREAD, name}, {LABEL_HEAP, heap}};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (*texts[i][1]) {
            labels[count].key = profile_string(profile, texts[i][0]);
            labels[count++].text = profile_string(profile, texts[i][1]);
        }
    }
    /* pprof drops a zero that has no unit. */
    labels[count].key = profile_string(profile, LABEL_THREAD_UID);
    labels[count].unit = profile_string(profile, "id");
    labels[count++].number = (int64_t)(uid & INT64_MAX);
    return profile_add_labels(profile, (struct labels){labels, count});
}

uint32_t profile_add_marker(struct profile *profile, const char *name)
{
    struct function function = {.name = profile_string(profile, name)};
    vec_push(&profile->locations, {0, NONE, (uint32_t)profile->lines.len, 1});
    vec_push(&profile->lines, {profile_add_function(profile, function), 0});
    return (uint32_t)profile->locations.len - 1;
}

int64_t *profile_add_sample(struct profile *profile, struct sample sample)
{
    vec_push(&profile->samples, sample);
    int64_t *values = vec_extend(&profile->values, profile->types.len);
    return memset(values, 0, profile->types.len * sizeof *values);
}

uint32_t profile_find_type(const struct profile *profile, const char *name)
{
    for (uint32_t i = 0; i < profile->types.len; i++)
        if (!strcmp(profile_text(profile, profile->types.at[i].type), name))
            return i;
    return NONE;
}

const struct label *profile_find_label(const struct profile *profile, const struct sample *sample,
                                       const char *key)
{
    struct labels labels = profile_labels(profile, sample->labels);
    for (size_t i = 0; i < labels.len; i++)
        if (!strcmp(profile_text(profile, labels.at[i].key), key))
            return &labels.at[i];
    return NULL;
}

int64_t profile_total(const struct profile *profile, uint32_t type)
{
    int64_t total = 0;
    vec_each (sample, &profile->samples)
        total += profile_values(profile, sample)[type];
    return total;
}

bool profile_totals_fit(const struct profile *profile)
{
    double total = 0;
    vec_each (value, &profile->values)
        total += fabs((double)*value);
    vec_each (sample, &profile->samples)
        total += (double)sample->sampled;
    return total < MAX_TOTAL;
}

const char *profile_process(const struct profile *profile)
{
    return notes_process(&profile->notes);
}

char *profile_address_name(const struct profile *profile, const struct location *location)
{
    const struct profile_mapping *mapping =
        location->mapping == NONE ? NULL : &profile->mappings.at[location->mapping];
    if (!mapping || !mapping->path)
        return text_format("0x%llx", (unsigned long long)location->address);
    uint64_t offset = location->address - mapping->range.start + mapping->offset;
    return text_format("%s+0x%llx", path_base(profile_text(profile, mapping->path)),
                       (unsigned long long)offset);
}

struct short_text profile_amount(const struct profile *profile, double value)
{
    const char *unit = profile_text(profile, profile->types.at[profile->default_type].unit);
    if (!strcmp(unit, "bytes"))
        return human_bytes(value);
    return !strcmp(unit, "nanoseconds") ? human_seconds(value / 1e9) : human_count(value);
}

uint32_t profile_marker_named(struct profile *profile, struct map *known, const char *name)
{
    uint32_t *location = map_at(known, profile_string(profile, name));
    if (*location == NONE)
        *location = profile_add_marker(profile, name);
    return *location;
}
