/* Version 1 of our pprof files has no typed facts. This is the one place that learns from a note's
 * words. */
#pragma once

#include "profile/profile.h"

/* Gives the notes their codes and modules, and the profile its kind and PID. Any file without typed
 * facts comes here, so only what the first release wrote word for word may change its kind. */
void version1_migrate(struct profile *profile, bool has_our_strings);
