/* Finds where the program's own code starts in each stack. */
#pragma once

#include "profile/profile.h"
#include "view/view_options.h"

/* Where a stack starts once the functions that only pass an allocation on are left out. */
struct stack_start {
    uint32_t frame, line;
};

struct wrappers {
    const struct profile *profile;
    bool *functions;   /* which of them are wrappers */
    uint32_t *leading; /* for each location, how many of its lines are; 1 for one without a name */
    uint32_t allocator_frames;
    text_vec unusual; /* the names of those that are passed over beside the usual ones */
};

void wrappers_find(struct wrappers *wrappers, const struct profile *profile,
                   const struct view *view);
struct stack_start wrappers_skip(const struct wrappers *wrappers, const struct sample *sample);
void wrappers_free(struct wrappers *wrappers);

/* A new array: which functions match. */
bool *functions_matching(const struct profile *profile, const regex_t *pattern);
