/* The final profile, which `watch` takes as a process dies. Results and failures go to the tracee's
 * remains. */
#pragma once

#include "service/watch/tracee.h"

/* Readies the session of a tracee that is held at its exit. Returns false if it cannot be read, or
 * is gone already. Memory may be exhausted now, so in the usual case this allocates nothing. */
bool last_profile_prepare(struct tracee *tracee);

/* Copies what the profile needs. In the usual case nothing is allocated until that is done. */
void last_profile_take(struct tracee *tracee);

/* Symbolizes the snapshot, stores it as the final profile, and shows it if the user named the
 * process. The tracee's memory is no longer needed. */
enum outcome last_profile_write(const struct watch *watch, struct tracee *tracee);

/* Says why there is no final profile, and which snapshot is the last. */
void last_profile_explain_lack(const struct watch *watch, const struct tracee *tracee);
