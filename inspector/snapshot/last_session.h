/* Turns the session of a process that has died into one on its last copy. */
#pragma once

#include "snapshot/session.h"
#include "target/last_copy.h"
#include "target/last_threads.h"

/* From now on the session reads the copy as it would a core. The copy must be done and usable, and
 * must outlive the session's snapshots. The target's notes say what the copy lacks. */
void session_adopt_last_copy(struct session *session, struct last_copy *copy,
                             const struct last_threads *threads, int signal);
