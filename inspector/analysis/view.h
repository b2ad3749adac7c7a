/* How the user wants to look at a profile. */
#pragma once

#include <regex.h>

#include "base/error.h"
#include "model/profile.h"

enum grouping { BY_FUNCTION, BY_LINE, BY_LIBRARY, BY_THREAD };

struct view {
    const char *sample_type; /* null for the profile's default */
    regex_t *focus;          /* or null */
    regex_t *skip;           /* or null */
    bool keep_wrappers;
    enum grouping by;
    size_t top; /* 0 for all */
};

/* How many of `count` rows to show. */
static inline size_t view_rows(const struct view *view, size_t count)
{
    return view->top ? MIN(view->top, count) : count;
}

/* Applies what holds for every format: the sample type, the focus and the user's own wrappers. */
bool view_apply(const struct view *view, struct profile *profile, struct error *error);

/* Where the allocator's own frames could not be recognized, cuts those that are likely its. */
void view_cut_guessed_frames(struct profile *profile);

/* Where a stack starts once the functions that only pass an allocation on are left out. */
struct stack_start {
    uint32_t frame, line;
};

struct wrappers {
    const struct profile *profile;
    uint32_t *leading; /* for each location, how many of its lines are wrappers */
    uint32_t allocator_frames;
};

void wrappers_find(struct wrappers *wrappers, const struct profile *profile,
                   const struct view *view);
struct stack_start wrappers_skip(const struct wrappers *wrappers, const struct sample *sample);
void wrappers_free(struct wrappers *wrappers);
