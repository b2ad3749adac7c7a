/* Writes the results of a death: the final profile, then the core and the report. */
#pragma once

#include "service/watch/tracee.h"

/* Forks a writer for a tracee that has been let go, and returns its PID, or -1. The caller must
 * reap it. Its exit status is the `enum outcome` of the final profile. Profiles are written one at
 * a time, and so are reports, but no profile waits for a report. */
int writer_start(struct watch *watch, struct tracee *tracee);

/* Does the same in this process, after all earlier writers have ended. */
enum outcome writer_run_here(struct watch *watch, struct tracee *tracee);

/* Says where the holders of a process are, if some were written. */
void writer_point_to_holders(const struct watch *watch, int pid, const char *when);
