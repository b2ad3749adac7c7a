#include "view/view.h"

#include "base/text.h"
#include "profile/edit.h"

static bool is_in_a_line(const struct profile *profile, const bool *functions, uint32_t index,
                         uint32_t lines)
{
    const struct location *location = &profile->locations.at[index];
    for (uint32_t line = 0; line < MIN(lines, location->line_count); line++)
        if (functions[profile->lines.at[location->first_line + line].function])
            return true;
    return false;
}

/* Whether one of the user's wrappers is among the frames before `start`. */
static bool passes_users_wrapper(const struct profile *profile, const bool *is_users,
                                 const struct sample *sample, struct stack_start start)
{
    for (uint32_t frame = 0; frame <= start.frame && frame < sample->depth; frame++)
        if (is_in_a_line(profile, is_users, profile_stack(profile, sample)[frame],
                         frame < start.frame ? UINT32_MAX : start.line))
            return true;
    return false;
}

/* Cuts the leading wrappers off the stacks. With --skip, it cuts only the stacks in which one of
 * those wrappers is the user's. Returns whether any stack was cut. */
static bool cut_wrappers(const struct view *view, struct profile *profile)
{
    AUTO_FREE bool *is_users = functions_matching(profile, view->skip);
    bool has_cut = false;
    CLEANUP(wrappers_free) struct wrappers wrappers;
    CLEANUP(map_free) struct map shortened = {0};
    wrappers_find(&wrappers, profile, view);
    vec_each (sample, &profile->samples) {
        struct stack_start start = wrappers_skip(&wrappers, sample);
        if (view->skip && !passes_users_wrapper(profile, is_users, sample, start))
            continue;
        has_cut = true;
        sample->first_frame += start.frame;
        sample->depth -= start.frame;
        if (!start.line)
            continue;
        /* Other stacks may share the location, and the frames too. */
        uint32_t *shorter = map_at(&shortened, profile_stack(profile, sample)[0]);
        if (*shorter == NONE) {
            struct location location = profile->locations.at[profile_stack(profile, sample)[0]];
            location.first_line += start.line;
            location.line_count -= start.line;
            *shorter = (uint32_t)profile->locations.len;
            vec_push(&profile->locations, location);
        }
        uint32_t *copy = vec_extend(&profile->frames, sample->depth);
        memcpy(copy, profile_stack(profile, sample), sample->depth * sizeof *copy);
        copy[0] = *shorter;
        sample->first_frame = (uint32_t)(copy - profile->frames.at);
    }
    return has_cut;
}

void view_cut_guessed_frames(struct profile *profile)
{
    if (notes_find(&profile->notes, NOTE_UNCUT))
        cut_wrappers(&(struct view){.keep_wrappers = true}, profile);
    notes_drop_code(&profile->notes, NOTE_UNCUT);
}

static bool passes_through(void *is_match, const struct profile *profile,
                           const struct sample *sample)
{
    for (uint32_t i = 0; i < sample->depth; i++)
        if (((const bool *)is_match)[profile_stack(profile, sample)[i]])
            return true;
    return false;
}

static void focus(const regex_t *pattern, struct profile *profile)
{
    AUTO_FREE bool *functions = functions_matching(profile, pattern);
    AUTO_FREE bool *locations = alloc_zeroed(profile->locations.len, sizeof *locations);
    for (size_t i = 0; i < profile->locations.len; i++) {
        const struct location *location = &profile->locations.at[i];
        AUTO_FREE char *address =
            location->line_count ? NULL : profile_address_name(profile, location);
        locations[i] = address && !regexec(pattern, address, 0, NULL, 0);
        for (uint32_t line = 0; line < location->line_count; line++)
            locations[i] |= functions[profile->lines.at[location->first_line + line].function];
    }
    size_t before = profile->samples.len;
    double whole = (double)profile_total(profile, profile->default_type);
    profile_filter(profile, passes_through, locations);
    notes_drop_code(&profile->notes, NOTE_COVERAGE);
    notes_add(&profile->notes, profile->samples.len ? NOTE_FOCUS : NOTE_NOTHING_IN_FOCUS,
              "focus: %s of %s stacks match --focus, with %s of %s %s",
              human_count((double)profile->samples.len).text, human_count((double)before).text,
              profile_amount(profile, (double)profile_total(profile, profile->default_type)).text,
              profile->is_difference ? "a change of" : "the whole",
              profile_amount(profile, whole).text);
}

static void skip(const struct view *view, struct profile *profile)
{
    AUTO_FREE bool *is_users = functions_matching(profile, view->skip);
    bool matches_any = memchr(is_users, true, profile->functions.entries.len);
    /* Once some stacks are cut, the allocator's frames can no longer be guessed from all of them.
     */
    if (matches_any)
        view_cut_guessed_frames(profile);
    if (!matches_any || !cut_wrappers(view, profile))
        notes_add(&profile->notes, NOTE_NOTHING_SKIPPED,
                  "no stack starts in a function that matches --skip, so it changes nothing; check "
                  "the pattern against the table's names");
}

static bool choose_type(const char *name, struct profile *profile, struct error *error)
{
    uint32_t type = profile_find_type(profile, name);
    if (type != NONE) {
        profile->default_type = type;
        return true;
    }
    AUTO_FREE char *list = text_copy("");
    vec_each (known, &profile->types)
        text_append(&list, ", ", "%s", profile_text(profile, known->type));
    bool is_cumulative = starts_with(name, "alloc_") || starts_with(name, "freed_");
    return fail(error, "the profile has no sample type %s; choose one of %s%s", name, list,
                is_cumulative ? ", or run the program with prof_accum:true" : "");
}

bool view_apply(const struct view *view, struct profile *profile, struct error *error)
{
    if (view->sample_type && !choose_type(view->sample_type, profile, error))
        return false;
    if (view->focus)
        focus(view->focus, profile);
    if (view->skip)
        skip(view, profile);
    if (view->focus || view->skip)
        profile_prune(profile);
    return true;
}
