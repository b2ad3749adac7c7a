#include "profile/edit.h"

#include "base/text.h"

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
