/* Warns when a profile of allocations says little, and explains why. */
#pragma once

#include "profile/profile.h"

/* Adds a warning if over a tenth of the total has no frames, or has no frames beyond the
 * allocator. */
void empty_warnings_for_stacks(struct profile *profile);

/* Adds a warning if no sample has a value of the default type. */
void empty_warnings_for_samples(struct profile *profile);
