#pragma once

#include "profile/profile.h"

/* Warns if a profile of allocations says little, and why: it has no samples, no frames, or no
 * frames but the allocator's. */
void empty_warnings_for_stacks(struct profile *profile);
void empty_warnings_for_samples(struct profile *profile);
