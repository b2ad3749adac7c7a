#pragma once

#include "capture/capture.h"
#include "model/profile.h"

/* Says how much of the allocated heap and of resident memory the profile covers, and warns when it
 * is clearly not all of the heap. The first needs the target `still_there`, and spoils a live
 * capture's copy. */
void coverage_add(struct session *session, const struct capture *capture, bool still_there,
                  struct profile *profile);
