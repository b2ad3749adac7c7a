/* A recorded stack can outlive the library that it was recorded in. Another library may then be
 * loaded at the same address, and would be blamed for the memory. The sign of this is a return
 * address that follows no call instruction. */
#pragma once

#include "symbolize/trim.h"

/* Removes the name and the mapping from each such location, and adds a warning. `placed` has an
 * element for each of the profile's mappings. */
void stale_code_disown(struct profile *profile, const struct placed_binary *placed);
