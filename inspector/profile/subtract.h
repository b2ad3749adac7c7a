#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* Adds `before` to `after` with its values negated, as pprof's -diff_base does, and keeps the
 * sample types that both have. Stacks stay apart: reports match them by name. Each side gains the
 * names of threads that only the other has. */
bool profile_subtract(struct profile *after, struct profile *before, struct error *error);
