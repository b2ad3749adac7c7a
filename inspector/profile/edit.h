/* Changes to whole profiles. */
#pragma once

#include "profile/profile.h"

/* Drops the locations that no stack uses, and the mappings that no location does, but the first. */
void profile_prune(struct profile *profile);

/* Keeps the samples for which `keep` is true. */
void profile_filter(struct profile *profile,
                    bool (*keep)(void *context, const struct profile *profile,
                                 const struct sample *sample),
                    void *context);

/* Adds up samples with the same addresses and labels, whatever their side, and drops the zeros.
 * What is left has no sides, as in Go's delta profiles. */
void profile_merge_samples(struct profile *profile);

/* Leaves a heap profile those of Go's four sample types that it has, in Go's order, and one sample
 * without labels for each stack. */
void profile_make_like_go(struct profile *profile);

/* Ends with a marker each stack of `limit` frames, from the sample `first` on, and warns. */
void profile_mark_truncated(struct profile *profile, size_t first, uint32_t limit);
