/* Folded stacks: a line of "root;leaf 123" for each. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "profile/profile.h"

bool folded_sniff(struct bytes text);
/* The profile needs freeing even on failure. */
bool folded_read(struct bytes text, struct profile *profile, struct error *error);
