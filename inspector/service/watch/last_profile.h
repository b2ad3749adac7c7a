/* The final profile, which `watch` takes as a process dies. */
#pragma once

#include "service/watch/tracee.h"

/* Copies the profile of a tracee that is held at its exit, and then releases the tracee. For a
 * tracee that is gone already, says why there is no final profile.
 *
 * If only one process is watched, the profile is written and shown before this returns. Otherwise a
 * child, the writer, does that, so that the tracer is free for the next death. `*writer` gets the
 * writer's PID, or 0 if none was started. The caller must reap the writer, whose exit status is an
 * `enum outcome`. */
enum outcome last_profile_take(struct watch *watch, struct tracee *tracee, int *writer);
