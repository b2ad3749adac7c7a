/* A thread is identified by the profiler's number for it. Its name may be in one profile of a run
 * and missing from another: a core has only the main thread's name, and a thread that has ended has
 * none. */
#pragma once

#include "profile/profile.h"

/* If both profiles are of the same run, gives each unnamed thread of `profile` the name that
 * `other` has for it. */
void profile_adopt_thread_names(struct profile *profile, const struct profile *other);
