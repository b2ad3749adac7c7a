/* What the tracer does with a tracee that is dying or dead. The order is: the final profile, the
 * copy of all memory, letting go, and only then any analysis, in another process (writer.h). */
#pragma once

#include "service/watch/tracee.h"

/* Takes the final profile. After a kill or a crash it also starts the copy, if one is wanted, and
 * then sets `remains.is_copying`. It does not wait for the copy. */
void death_begin(struct watch *watch, struct tracee *tracee);

/* For a tracee that is being copied: lets it go if its time is up. Returns whether the copy is
 * over.
 */
bool death_is_copied(struct watch *watch, struct tracee *tracee);

/* Lets the tracee go, says how it died, and has the results written. `*writer` gets the PID of the
 * writer, which the caller must reap, or 0 if none was started. */
enum outcome death_finish(struct watch *watch, struct tracee *tracee, int *writer);
