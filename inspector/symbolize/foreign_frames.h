/* Removes the frames that the reader of another program's profile is expected to remove. */
#pragma once

#include "profile/profile.h"

/* Applies the profile's drop_frames and keep_frames, or adds a note if a pattern cannot be applied.
 * If the profile counts bytes, also removes the frames of jemalloc, tcmalloc and mimalloc. The
 * locations must have their names already. */
void foreign_frames_cut(struct profile *profile);

/* Returns whether the location belongs to a known allocator, by its library or by the name of its
 * outermost function. */
bool location_is_allocators(const struct profile *profile, const struct location *location);
