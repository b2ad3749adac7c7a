/* Reads the crashed thread's registers from the first bytes of its core. While the kernel waits for
 * the core to be read, the registers are available nowhere else. */
#pragma once

#include "target/thread.h"

/* Copies the first bytes in `pipe` to a new file in memory, without consuming them. Returns the
 * file's descriptor, which the caller owns, or -1 if no bytes arrive in time. It parses nothing, so
 * it is safe to call as root. */
int core_start_peek(int pipe);

/* Returns the first thread of the core in `file`, which is the thread that crashed, and closes
 * `file`. The result is all zeros if `file` is -1 or ends before the thread's note. */
struct thread core_start_first_thread(int file);
