#include "profile/reduce.h"

#include "profile/edit.h"

bool profile_has_types(const struct profile *profile)
{
    if (profile->kind != PROFILE_OF_HOLDERS)
        return profile->kind == PROFILE_OF_TYPES;
    vec_each (sample, &profile->samples)
        if (!profile_find_label(profile, sample, LABEL_TYPE))
            return false;
    return true;
}

/* Makes a frame of this name the sample's whole stack. */
static void put_under(struct profile *profile, struct sample *sample, const char *name,
                      struct map *location_of_name)
{
    sample->first_frame = (uint32_t)profile->frames.len;
    sample->depth = 1;
    vec_push(&profile->frames, profile_marker_named(profile, location_of_name, name));
}

void profile_reduce_to_types(struct profile *profile)
{
    CLEANUP(map_free) struct map locations = {0};
    vec_each (sample, &profile->samples) {
        const struct label *type = profile_find_label(profile, sample, LABEL_TYPE);
        uint32_t objects = profile_find_type(profile, "inuse_objects");
        if (objects != NONE && profile_find_label(profile, sample, LABEL_PART))
            profile_values(profile, sample)[objects] = 0;
        if (type)
            put_under(profile, sample, profile_text(profile, type->text), &locations);
    }
    profile->kind = PROFILE_OF_TYPES;
    profile_prune(profile);
}

bool profile_has_live_total(const struct profile *profile)
{
    return profile->kind != PROFILE_OF_LEAKS && profile->kind != PROFILE_OF_THREADS &&
           !notes_find(&profile->notes, NOTE_FOCUS);
}

/* Stored files have the allocator's own word for its live objects. */
static bool is_live(void *context, const struct profile *profile, const struct sample *sample)
{
    (void)context;
    const struct label *state = profile_find_label(profile, sample, LABEL_STATE);
    const char *name = state ? profile_text(profile, state->text) : "";
    return !strcmp(name, "allocated") || !strcmp(name, "in use");
}

void profile_reduce_to_total(struct profile *profile)
{
    CLEANUP(map_free) struct map locations = {0};
    if (profile->kind == PROFILE_OF_CENSUS)
        profile_filter(profile, is_live, NULL);
    vec_each (sample, &profile->samples)
        put_under(profile, sample, "[all live objects]", &locations);
    profile->kind = PROFILE_OF_TYPES;
    profile_prune(profile);
}
