/* Changes that apply to a whole profile. Each works in place, and may renumber samples, locations
 * and mappings. */
#pragma once

#include "profile/profile.h"

/* Drops the locations that no stack uses, and the mappings that no location uses. The first mapping
 * always stays, because pprof takes it for the main program. */
void profile_prune(struct profile *profile);

/* Keeps only the samples for which `keep` returns true, in their order. */
void profile_filter(struct profile *profile,
                    bool (*keep)(void *context, const struct profile *profile,
                                 const struct sample *sample),
                    void *context);

/* Adds up the samples that have the same addresses and labels, and drops those whose values are all
 * zero. The two sides of a difference are merged too, so the result is an ordinary profile with
 * signed values, like Go's delta profiles. */
void profile_merge_samples(struct profile *profile);

/* Reshapes a heap profile as Go's runtime writes one. It keeps those of Go's four sample types that
 * it has, in Go's order, and gets one sample without labels for each stack. */
void profile_make_like_go(struct profile *profile);

/* Appends FRAME_TRUNCATED to each stack of exactly `limit` frames, from sample `first` on, and adds
 * a warning if there is any. */
void profile_mark_truncated(struct profile *profile, size_t first, uint32_t limit);
