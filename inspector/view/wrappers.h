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
    bool *functions; /* For each of the profile's functions, whether it is a wrapper. */
    /* For each location, how many of its innermost lines are wrappers. It is 1 for a location that
     * has no name and is a wrapper. */
    uint32_t *leading;
    uint32_t allocator_frames; /* How many frames are likely the allocator's own, if still there. */
    text_vec names;            /* The program's own wrappers, which a report should name. */
};

/* Finds the wrappers that the view passes over. The profile must outlast the result. */
void wrappers_find(struct wrappers *wrappers, const struct profile *profile,
                   const struct view *view);
/* Returns the first frame of the sample's stack that is no wrapper. A stack of nothing but wrappers
 * is kept whole. */
struct stack_start wrappers_skip(const struct wrappers *wrappers, const struct sample *sample);
void wrappers_free(struct wrappers *wrappers);

/* Returns a new array that says of each of the profile's functions whether its name matches. A null
 * pattern matches none. */
bool *functions_matching(const struct profile *profile, const regex_t *pattern);
