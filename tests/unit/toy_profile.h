/* Profiles that are built by hand. */
#pragma once

#include "profile/profile.h"

/* Each frame is "module:function", innermost first, and one such as "module:#1" has no name. The
 * list ends with null. */
static inline void toy_add_stack(struct profile *profile, int64_t bytes, const char *const *frames)
{
    struct sample sample = {.first_frame = (uint32_t)profile->frames.len, .sampled = 1};
    for (; frames[sample.depth]; sample.depth++) {
        const char *frame = frames[sample.depth], *name = strchr(frame, ':') + 1;
        uint32_t path = profile_string_n(profile, frame, (size_t)(name - 1 - frame)), mapping = 0,
                 at = 0;
        while (mapping < profile->mappings.len && profile->mappings.at[mapping].path != path)
            mapping++;
        if (mapping == profile->mappings.len)
            vec_push(&profile->mappings, {.range = {1, UINT32_MAX}, .path = path});
        uint64_t address = profile_string(profile, frame);
        while (at < profile->locations.len && profile->locations.at[at].address != address)
            at++;
        bool has_name = *name != '#';
        if (at == profile->locations.len) {
            vec_push(&profile->locations,
                     {address, mapping, (uint32_t)profile->lines.len, has_name});
            vec_push(&profile->lines,
                     {profile_add_function(
                          profile, (struct function){.name = profile_string(profile, name)}),
                      0});
        }
        vec_push(&profile->frames, at);
    }
    int64_t *values = profile_add_sample(profile, sample);
    values[INUSE_OBJECTS] = 1;
    values[INUSE_SPACE] = bytes;
}

#define TOY_STACK(profile, bytes, ...)                                                             \
    toy_add_stack(profile, bytes, (const char *const[]){__VA_ARGS__, NULL})
