/* Folded stacks: a line of "root;leaf 123" for each. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "profile/profile.h"

/* Whether the text begins like folded stacks. */
bool folded_sniff(struct bytes text);
/* Reads the stacks into a new profile, which needs freeing even on failure. */
bool folded_read(struct bytes text, struct profile *profile, struct error *error);
