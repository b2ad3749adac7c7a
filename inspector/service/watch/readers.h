/* Stops the readers, which are the snapshotter and its holders job, while a killed process exits.
 *
 * The last user of an address space frees it. If that were a reader in the middle of a read, the
 * killed process would be gone with its memory still charged to the cgroup, and the kernel would
 * kill another process. */
#pragma once

#include "service/watch/tracee.h"

/* Sends the readers SIGSTOP, without waiting. */
void readers_hold(struct watch *watch);

/* Kills the job. Nothing else ends a read that waits for room for a page in swap. */
void readers_kill_job(struct watch *watch);

/* Waits until all threads of the readers have stopped, briefly or up to the given time. */
void readers_await(struct watch *watch, double at_least_until);

/* Has readers_resume() continue the readers a moment from now. Call it after the release. */
void readers_plan_resumption(struct watch *watch);

/* Continues the readers if they have been held long enough, and no dying process is being copied.
 * Returns the time at which to call again, or NEVER if they are not held. */
double readers_resume(struct watch *watch);
