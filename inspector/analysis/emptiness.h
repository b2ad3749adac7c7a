#pragma once

#include "model/profile.h"

/* Warns if a profile of allocations says little, and why: it has no samples, no frames, or no
 * frames but the allocator's. */
void emptiness_explain_stacks(struct profile *profile);
void emptiness_explain_samples(struct profile *profile);
