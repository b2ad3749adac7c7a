/* The frames that the reader of another program's profile is expected to cut. */
#pragma once

#include "profile/profile.h"

/* Honours drop_frames and keep_frames, and in a heap profile cuts the allocator's own frames. */
void foreign_frames_cut(struct profile *profile);

/* Whether the location's outermost function is one of an allocator that we know of. */
bool location_is_allocators(const struct profile *profile, const struct location *location);
