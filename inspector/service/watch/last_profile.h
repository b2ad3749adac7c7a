/* The profile that `watch` takes as a process dies. */
#pragma once

#include "service/watch/ward.h"

/* For a ward that is held at its death, or is gone already: copies, and lets it go. Where it is the
 * only one, the profile is then written and shown. Otherwise a writer is started, which waits for
 * those before it and ends with its outcome as its status; `writer` gets its PID, or 0 if there is
 * nothing to write. */
enum outcome last_profile_take(struct watch *watch, struct ward *ward, int *writer);
