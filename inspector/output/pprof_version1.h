/* Version 1 of our pprof files has no typed facts, so its kind and the codes of its notes have to
 * be learned from the words of the notes. */
#pragma once

#include "profile/profile.h"

/* Gives the notes their codes and modules, and the profile its kind and PID. Foreign files have no
 * typed facts either and come here too, so only the exact words that the first release wrote may
 * change a profile's kind. */
void version1_migrate(struct profile *profile, bool has_our_strings);
