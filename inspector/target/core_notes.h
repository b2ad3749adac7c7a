/* Reads a core's notes: which process it was, its threads, and the files that it had mapped. */
#pragma once

#include "target/core.h"

/* Fills in the identity, the threads and the mappings of `core->target`. The core's segments must
 * have been read. `notes` is the content of the PT_NOTE segments. It may be cut or empty, and
 * whatever it lacks stays zero. */
void core_describe(struct core *core, struct bytes notes);
