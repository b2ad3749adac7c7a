/* Makes a result from a capture, once the target has been let go. */
#pragma once

#include "analysis/census.h"
#include "capture/capture.h"

/* The samples are in the order of the snapshots' records. With `still_there` the target's memory is
 * read again, to say how much of the heap the profile covers. */
void assemble_profile(struct session *session, struct capture *capture, bool still_there,
                      struct profile *profile);

void assemble_census(const struct session *session, const struct capture *capture,
                     struct census *census);
void assemble_census_profile(const struct session *session, const struct capture *capture,
                             struct profile *profile);
