/* Reduces a profile to what one of another kind also has, so that the two can be compared. */
#pragma once

#include "profile/profile.h"

/* Whether each sample has a type: it is a profile of types, or of holders with types. */
bool profile_has_types(const struct profile *profile);
/* Makes a profile of types of one that has types. */
void profile_reduce_to_types(struct profile *profile);

/* Whether the profile accounts for all the live objects, be it by an estimate. */
bool profile_has_live_total(const struct profile *profile);
/* Keeps only the live objects of such a profile, under a single frame. */
void profile_reduce_to_total(struct profile *profile);
