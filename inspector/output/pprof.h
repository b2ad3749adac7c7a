#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "profile/profile.h"

/* pprof marks the earlier side of a comparison with this label. */
#define LABEL_BASE "pprof::base"
/* Written only where the count cannot be worked out from the values and the period. */
#define LABEL_SAMPLES "samples"

bool pprof_sniff(struct bytes start);
/* Takes the message without its gzip. The profile needs freeing even on failure. */
bool pprof_read(struct bytes message, struct profile *profile, struct error *error);
