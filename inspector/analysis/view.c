#include "analysis/view.h"

#include "analysis/trim.h"
#include "base/text.h"
#include "model/edit.h"

// clang-format off
static const char wrapper_names[] = "^("
    /* C++ */ "operator new|(std|__gnu_cxx|__cxxabiv1)::|__cxa_allocate_exception$|"
    /* Rust */ "<?(alloc|core|std|hashbrown|(tikv_)?jemallocator)::|_*(rustc::_*)?(rust|rg|rdl)_(re)?alloc|"
               "<[^ :]+ as (alloc|core|std)::|<.* as core::alloc::.*Alloc(ator)?>::|"
    /* C */ "(z|ztry|x|g_|g_try_|CRYPTO_|sqlite3_)?(m|c|re|z)alloc(0|64)?(_n|_usable|_usable_internal|_num)?$|"
            "(_*GI_*|__|z|x|g_)?strn?dup$|(__libc_|x)?reallocarray$|"
    /* CPython */ "_?Py(Mem|Object)_(Raw|Debug|DebugRaw)?(Malloc|Calloc|Realloc|Alloc)$)";
// clang-format on

static bool matches(const regex_t *pattern, const char *text)
{
    return pattern && !regexec(pattern, text, 0, NULL, 0);
}

/* Inlined parts of a standard library may have a bare name, but their file tells. */
static bool is_standard_library(const char *file)
{
    return starts_with(file, "/rustc/") || strstr(file, "/include/c++/") ||
           strstr(file, "/library/alloc/src/") || strstr(file, "/library/core/src/");
}

/* A new array: which functions match. */
static bool *match_functions(const struct profile *profile, const regex_t *own,
                             const regex_t *usual)
{
    bool *result = alloc_zeroed(profile->functions.entries.len, sizeof *result);
    for (uint32_t i = 0; i < profile->functions.entries.len; i++) {
        const struct function *function = profile_function(profile, i);
        const char *name = profile_text(profile, function->name);
        result[i] = matches(own, name) ||
                    (usual && (is_standard_library(profile_text(profile, function->file)) ||
                               matches(usual, name)));
    }
    return result;
}

void wrappers_find(struct wrappers *wrappers, const struct profile *profile,
                   const struct view *view)
{
    regex_t usual;
    bool has_usual = !view->keep_wrappers && profile_is_of_allocations(profile) &&
                     !regcomp(&usual, wrapper_names, REG_EXTENDED | REG_NOSUB);
    AUTO_FREE bool *is_wrapper = match_functions(profile, view->skip, has_usual ? &usual : NULL);
    if (has_usual)
        regfree(&usual);
    *wrappers =
        (struct wrappers){profile, alloc_zeroed(profile->locations.len, sizeof(uint32_t)),
                          notes_find(&profile->notes, NOTE_UNCUT) ? trim_guess_depth(profile) : 0};
    for (size_t i = 0; i < profile->locations.len; i++) {
        const struct location *location = &profile->locations.at[i];
        uint32_t *count = &wrappers->leading[i];
        while (*count < location->line_count &&
               is_wrapper[profile->lines.at[location->first_line + *count].function])
            ++*count;
    }
}

struct stack_start wrappers_skip(const struct wrappers *wrappers, const struct sample *sample)
{
    const struct profile *profile = wrappers->profile;
    const uint32_t *stack = profile_stack(profile, sample);
    bool is_uncut =
        sample->depth > wrappers->allocator_frames && !profile->locations.at[stack[0]].line_count;
    uint32_t first = is_uncut ? wrappers->allocator_frames : 0;
    for (uint32_t frame = first; frame < sample->depth; frame++) {
        const struct location *location = &profile->locations.at[stack[frame]];
        uint32_t leading = wrappers->leading[stack[frame]];
        if (leading < location->line_count || !location->line_count)
            return (struct stack_start){frame, leading};
    }
    return (struct stack_start){first, 0};
}

void wrappers_free(struct wrappers *wrappers)
{
    free(wrappers->leading);
}

static bool is_in_a_line(const struct profile *profile, const bool *functions, uint32_t index,
                         uint32_t lines)
{
    const struct location *location = &profile->locations.at[index];
    for (uint32_t line = 0; line < MIN(lines, location->line_count); line++)
        if (functions[profile->lines.at[location->first_line + line].function])
            return true;
    return false;
}

/* The usual wrappers stay in a stack, unless they lie on the way to one of the user's. */
static bool passes_users_wrapper(const struct profile *profile, const bool *is_users,
                                 const struct sample *sample, struct stack_start start)
{
    for (uint32_t frame = 0; frame <= start.frame && frame < sample->depth; frame++)
        if (is_in_a_line(profile, is_users, profile_stack(profile, sample)[frame],
                         frame < start.frame ? UINT32_MAX : start.line))
            return true;
    return false;
}

/* Returns whether any stack was cut. */
static bool cut_wrappers(const struct view *view, struct profile *profile)
{
    AUTO_FREE bool *is_users = match_functions(profile, view->skip, NULL);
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
    AUTO_FREE bool *functions = match_functions(profile, pattern, NULL);
    AUTO_FREE bool *locations = alloc_zeroed(profile->locations.len, sizeof *locations);
    for (size_t i = 0; i < profile->locations.len; i++) {
        const struct location *location = &profile->locations.at[i];
        AUTO_FREE char *address =
            location->line_count ? NULL : profile_address_name(profile, location);
        locations[i] = address && matches(pattern, address);
        for (uint32_t line = 0; line < location->line_count; line++)
            locations[i] |= functions[profile->lines.at[location->first_line + line].function];
    }
    size_t before = profile->samples.len;
    profile_filter(profile, passes_through, locations);
    notes_drop_code(&profile->notes, NOTE_COVERAGE);
    notes_add(&profile->notes, profile->samples.len ? NOTE_FOCUS : NOTE_NOTHING_IN_FOCUS,
              "focus: %s of %s stacks match --focus",
              human_count((double)profile->samples.len).text, human_count((double)before).text);
}

static void skip(const struct view *view, struct profile *profile)
{
    AUTO_FREE bool *is_users = match_functions(profile, view->skip, NULL);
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
    vec_each (known, &profile->types) {
        char *longer =
            text_format("%s%s%s", list, *list ? ", " : "", profile_text(profile, known->type));
        free(list);
        list = longer;
    }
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
