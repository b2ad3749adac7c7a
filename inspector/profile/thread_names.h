/* A thread is known by its profiler's number. Its name may be missing from one profile of a run and
 * not from another: a core has none but the main thread's, and a thread that has ended has lost its
 * own. */
#pragma once

#include "profile/profile.h"

/* If both are of one run, gives each unnamed thread of `profile` the name that `other` has for it.
 */
void profile_adopt_thread_names(struct profile *profile, const struct profile *other);
