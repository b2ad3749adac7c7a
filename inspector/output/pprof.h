/* pprof's profile.proto, which is also the format that our own profiles are stored in. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "profile/profile.h"

/* pprof marks the samples of the earlier side of a comparison with this label. */
#define LABEL_BASE "pprof::base"
/* The number of sampled objects behind a sample. The label is written only where that number cannot
 * be worked out from the values and the period. */
#define LABEL_SAMPLES "samples"

/* Tells whether a file that starts with these bytes may be a pprof message without its gzip. The
 * format has no magic number, so this checks that the first fields have known numbers and types. */
bool pprof_sniff(struct bytes start);

/* Parses a message without its gzip. A message that is cut among its samples gives a partial
 * profile. The profile needs freeing even on failure, and does not point into the message. */
bool pprof_read(struct bytes message, struct profile *profile, struct error *error);
