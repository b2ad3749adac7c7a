#include "profile/subtract.h"

#include "profile/thread_names.h"

struct import {
    struct profile *to;
    const struct profile *from;
    u32_vec mappings, locations, labels, columns;
};

static uint32_t import_string(const struct import *import, uint32_t string)
{
    return profile_string(import->to, profile_text(import->from, string));
}

/* Narrows `to` to the types that both profiles have, and records the column of each in `from`. */
static bool share_types(struct import *import)
{
    struct profile *to = import->to;
    AUTO_VEC u32_vec kept = {0};
    uint32_t default_type = 0;
    for (uint32_t i = 0; i < to->types.len; i++) {
        uint32_t column = profile_find_type(import->from, profile_text(to, to->types.at[i].type));
        if (column == NONE ||
            import_string(import, import->from->types.at[column].unit) != to->types.at[i].unit)
            continue;
        if (i <= to->default_type)
            default_type = (uint32_t)kept.len;
        vec_push(&kept, i);
        vec_push(&import->columns, column);
    }
    if (!kept.len)
        return false;
    to->values.len = 0;
    vec_each (sample, &to->samples)
        vec_each (column, &kept)
            to->values.at[to->values.len++] = profile_values(to, sample)[*column];
    for (size_t i = 0; i < kept.len; i++)
        to->types.at[i] = to->types.at[kept.at[i]];
    to->types.len = kept.len;
    to->default_type = default_type;
    return true;
}

static void import_mappings(struct import *import)
{
    struct profile *to = import->to;
    size_t own = to->mappings.len;
    CLEANUP(map_free) struct map by_start = {0};
    for (uint32_t i = 0; i < own; i++)
        *map_at(&by_start, to->mappings.at[i].range.start) = i;
    vec_each (mapping, &import->from->mappings) {
        struct profile_mapping copy = *mapping;
        copy.path = import_string(import, copy.path);
        copy.build_id = import_string(import, copy.build_id);
        uint32_t index = map_get(&by_start, copy.range.start);
        const struct profile_mapping *twin = index == NONE ? NULL : &to->mappings.at[index];
        if (!twin || twin->path != copy.path || twin->build_id != copy.build_id ||
            twin->offset != copy.offset || twin->has_functions != copy.has_functions) {
            index = (uint32_t)to->mappings.len;
            vec_push(&to->mappings, copy);
        }
        vec_push(&import->mappings, index);
    }
}

static void import_locations(struct import *import)
{
    struct profile *to = import->to;
    vec_each (location, &import->from->locations) {
        uint32_t mapping =
            location->mapping == NONE ? NONE : vec_at(&import->mappings, location->mapping);
        vec_push(&import->locations, (uint32_t)to->locations.len);
        vec_push(&to->locations,
                 {location->address, mapping, (uint32_t)to->lines.len, location->line_count});
        for (uint32_t i = 0; i < location->line_count; i++) {
            struct line line = import->from->lines.at[location->first_line + i];
            struct function function = *profile_function(import->from, line.function);
            function.name = import_string(import, function.name);
            function.system_name = import_string(import, function.system_name);
            function.file = import_string(import, function.file);
            vec_push(&to->lines, {profile_add_function(to, function), line.number});
        }
    }
}

static void import_labels(struct import *import)
{
    AUTO_VEC VEC(struct label) copy = {0};
    for (uint32_t set = 0; set < import->from->label_sets.entries.len; set++) {
        struct labels labels = profile_labels(import->from, set);
        copy.len = 0;
        for (size_t i = 0; i < labels.len; i++)
            vec_push(&copy, {import_string(import, labels.at[i].key),
                             import_string(import, labels.at[i].text), labels.at[i].number,
                             import_string(import, labels.at[i].unit), 0});
        vec_push(&import->labels,
                 profile_add_labels(import->to, (struct labels){copy.at, copy.len}));
    }
}

static void import_samples(struct import *import)
{
    struct profile *to = import->to;
    const struct profile *from = import->from;
    vec_each (sample, &from->samples) {
        struct sample copy = {(uint32_t)to->frames.len, sample->depth,
                              vec_at(&import->labels, sample->labels), !sample->is_base,
                              sample->sampled};
        for (uint32_t i = 0; i < sample->depth; i++)
            vec_push(&to->frames, vec_at(&import->locations, profile_stack(from, sample)[i]));
        int64_t *values = profile_add_sample(to, copy);
        for (size_t i = 0; i < to->types.len; i++)
            values[i] = -profile_values(from, sample)[import->columns.at[i]];
    }
}

bool profile_subtract(struct profile *after, struct profile *before, struct error *error)
{
    struct import import = {.to = after, .from = before};
    if (!share_types(&import))
        return fail(error, "the two profiles share no sample type; compare two heap profiles, or "
                           "two censuses from 'heapinspect arenas'");
    profile_adopt_thread_names(after, before);
    profile_adopt_thread_names(before, after);
    import_mappings(&import);
    import_locations(&import);
    import_labels(&import);
    import_samples(&import);
    after->is_difference = true;
    if (before->time_nanos > 0 && after->time_nanos > before->time_nanos)
        after->duration_nanos = after->time_nanos - before->time_nanos;
    /* The profile with the longer period determines the noise. */
    after->period = MAX(after->period, before->period);
    vec_free(&import.mappings);
    vec_free(&import.locations);
    vec_free(&import.labels);
    vec_free(&import.columns);
    return true;
}
