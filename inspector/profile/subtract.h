/* Computes the difference of two profiles. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* Appends the samples of `before` to `after` with their values negated, as pprof's -diff_base does.
 * Equal stacks are not merged, because reports match them by name. Only the sample types that both
 * profiles have are kept. Each profile gains the names of threads that only the other has, so
 * `before` changes too. Returns false, with `error` set, if they share no sample type. */
bool profile_subtract(struct profile *after, struct profile *before, struct error *error);
