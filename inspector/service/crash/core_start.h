/* Reads the crashed thread's registers from the first bytes of its core. While the kernel waits for
 * the core to be read, the registers are available nowhere else. */
#pragma once

#include "target/core.h"

/* Copies the first bytes in `pipe` to a new file in memory, without consuming them. Returns the
 * file's descriptor, which the caller owns, or -1 if no bytes arrive in time. It parses nothing, so
 * it is safe to call as root. */
int core_start_peek(int pipe);

/* Opens what `file` has of the core, and takes over `file`. The core's first thread is the one that
 * crashed, and it has none if `file` ends before that thread's note. It needs core_close even if
 * the result is false, as it is if `file` is -1. */
bool core_start_open(struct core *core, int file);
