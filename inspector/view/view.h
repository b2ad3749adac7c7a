/* Changes a profile as the user's view asks. */
#pragma once

#include "base/error.h"
#include "view/wrappers.h"

/* Applies what holds for every format: the sample type, the focus and the user's own wrappers. */
bool view_apply(const struct view *view, struct profile *profile, struct error *error);

/* Where the allocator's own frames could not be recognized, cuts those that are likely its. */
void view_cut_guessed_frames(struct profile *profile);
