/* A stack outlives the library that it was recorded in. Another may be loaded at the same address,
 * and would get the blame. What gives that away is that no call comes before the return address. */
#pragma once

#include "symbolize/trim.h"

/* Takes the name and the mapping from each such location, and warns. `placed` goes by mapping. */
void stale_code_disown(struct profile *profile, const struct placed_binary *placed);
