/* Changes a profile as the user's view asks. */
#pragma once

#include "base/error.h"
#include "view/wrappers.h"

/* Applies the parts of the view that hold for every format. It chooses the sample type, removes the
 * stacks that are out of focus, and cuts off the user's own wrappers. It adds a note on what
 * --focus left, and warns of a pattern that matches nothing. It fails, with the profile unchanged,
 * only if the profile has no such sample type. */
bool view_apply(const struct view *view, struct profile *profile, struct error *error);

/* If the allocator's own frames could not be recognized by name, cuts the innermost frames that are
 * likely the allocator's off every stack. It does nothing to any other profile. */
void view_cut_guessed_frames(struct profile *profile);
