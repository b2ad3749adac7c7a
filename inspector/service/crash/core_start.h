/* While the kernel waits, the crashed thread's registers are only in the core, near its start. */
#pragma once

#include "target/thread.h"

/* A new file with the first bytes in the pipe, which stay there; -1 if there are none. It parses
 * nothing, so root may call it. */
int core_start_peek(int pipe);

/* Takes over the file. The thread has no registers unless they were in it. */
struct thread core_start_first_thread(int file);
