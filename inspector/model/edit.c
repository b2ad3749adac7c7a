#include "model/edit.h"

#include "base/text.h"
#include "model/thread_names.h"

void profile_prune(struct profile *profile)
{
    AUTO_FREE uint32_t *location_to = alloc_zeroed(profile->locations.len, sizeof *location_to);
    AUTO_FREE uint32_t *mapping_to = alloc_zeroed(profile->mappings.len, sizeof *mapping_to);
    vec_each (sample, &profile->samples) {
        const uint32_t *stack = profile_stack(profile, sample);
        for (uint32_t i = 0; i < sample->depth; i++)
            location_to[stack[i]] = true;
    }
    uint32_t kept = 0;
    for (size_t i = 0; i < profile->locations.len; i++) {
        struct location location = profile->locations.at[i];
        if (!location_to[i])
            continue;
        if (location.mapping != NONE)
            mapping_to[location.mapping] = true;
        location_to[i] = kept;
        profile->locations.at[kept++] = location;
    }
    if (kept != profile->locations.len)
        vec_each (frame, &profile->frames)
            *frame = location_to[*frame];
    profile->locations.len = kept;
    if (!kept)
        profile->frames.len = 0;

    kept = 0;
    for (size_t i = 0; i < profile->mappings.len; i++) {
        if (i && !mapping_to[i])
            continue;
        mapping_to[i] = kept;
        profile->mappings.at[kept++] = profile->mappings.at[i];
    }
    profile->mappings.len = kept;
    vec_each (location, &profile->locations)
        if (location->mapping != NONE)
            location->mapping = mapping_to[location->mapping];
}

void profile_filter(struct profile *profile,
                    bool (*keep)(void *context, const struct profile *profile,
                                 const struct sample *sample),
                    void *context)
{
    size_t kept = 0, width = profile->types.len;
    vec_each (sample, &profile->samples) {
        if (!keep(context, profile, sample))
            continue;
        memmove(profile->values.at + kept * width, profile_values(profile, sample),
                width * sizeof *profile->values.at);
        profile->samples.at[kept++] = *sample;
    }
    profile->samples.len = kept;
    profile->values.len = kept * width;
}

struct import {
    struct profile *to;
    const struct profile *from;
    u32_vec mappings, locations, labels, columns;
};

static uint32_t import_string(const struct import *import, uint32_t string)
{
    return profile_string(import->to, profile_text(import->from, string));
}

/* Narrows `to` to the shared types, and notes where each is in `from`. */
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
    /* The coarser of the two sets the noise. */
    after->period = MAX(after->period, before->period);
    vec_free(&import.mappings);
    vec_free(&import.locations);
    vec_free(&import.labels);
    vec_free(&import.columns);
    return true;
}

static bool has_value(void *context, const struct profile *profile, const struct sample *sample)
{
    (void)context;
    for (size_t i = 0; i < profile->types.len; i++)
        if (profile_values(profile, sample)[i])
            return true;
    return false;
}

void profile_merge_samples(struct profile *profile)
{
    CLEANUP(intern_free) struct intern keys = {0};
    AUTO_VEC u32_vec owners = {0};
    AUTO_VEC u64_vec key = {0};
    vec_each (sample, &profile->samples) {
        key.len = 0;
        vec_push(&key, sample->labels);
        for (uint32_t i = 0; i < sample->depth; i++) {
            const struct location *location =
                &profile->locations.at[profile_stack(profile, sample)[i]];
            bool is_marker = !location->address && location->line_count;
            vec_push(&key, is_marker ? profile_line_function(profile, location, 0)->name
                                     : location->address);
        }
        uint32_t index = intern_bytes(&keys, key.at, key.len * sizeof *key.at);
        sample->is_base = false;
        if (index == owners.len) {
            vec_push(&owners, (uint32_t)(sample - profile->samples.at));
            continue;
        }
        struct sample *owner = &profile->samples.at[vec_at(&owners, index)];
        owner->sampled += sample->sampled;
        int64_t *sum = profile_values(profile, owner);
        int64_t *values = profile_values(profile, sample);
        for (size_t i = 0; i < profile->types.len; i++) {
            sum[i] += values[i];
            values[i] = 0;
        }
    }
    profile_filter(profile, has_value, NULL);
    profile->is_difference = false;
}

void profile_make_like_go(struct profile *profile)
{
    static const uint32_t order[] = {ALLOC_OBJECTS, ALLOC_SPACE, INUSE_OBJECTS, INUSE_SPACE};
    enum { WIDTH = COUNT_OF(order) };
    if (profile->types.len == ACCUM_TYPES) {
        struct value_type types[WIDTH];
        int64_t row[WIDTH];
        for (size_t sample = 0; sample < profile->samples.len; sample++) {
            for (size_t i = 0; i < WIDTH; i++)
                row[i] = profile->values.at[sample * ACCUM_TYPES + order[i]];
            memcpy(profile->values.at + sample * WIDTH, row, sizeof row);
        }
        for (size_t i = 0; i < WIDTH; i++)
            types[i] = profile->types.at[order[i]];
        memcpy(profile->types.at, types, sizeof types);
        profile->types.len = WIDTH;
        profile->values.len = profile->samples.len * WIDTH;
        profile->default_type = WIDTH - 1;
    }
    vec_each (sample, &profile->samples)
        sample->labels = 0;
    profile_merge_samples(profile);
}

void profile_mark_truncated(struct profile *profile, size_t first, uint32_t limit)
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
        notes_add(
            &profile->notes, NOTE_STACKS_TRUNCATED,
            "%zu stack%s hit the profiler's limit of %u frames; the outermost callers are cut "
            "off, and " FRAME_TRUNCATED " stands in their place",
            moved.len, plural(moved.len), limit);
}
