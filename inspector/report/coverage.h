#pragma once

#include "snapshot/snapshot.h"

/* Says how much of the allocated heap and of resident memory the profile covers, and warns when it
 * is clearly not all of the heap. */
void coverage_add(const struct session *session, const struct snapshot *snapshot,
                  struct profile *profile);
