/* Reads a core's notes: which process it was, its threads, and the files that it had mapped. */
#pragma once

#include "target/core.h"

/* Fills in the identity, the threads and the mappings of `core->target`. The core's segments must
 * have been read. `notes` is the content of the PT_NOTE segments. It may be cut or empty, and
 * whatever it lacks stays zero. */
void core_describe(struct core *core, struct bytes notes);

/* A core that we have written has this note, with a word of the flags below. */
#define COPY_NOTE_OWNER "HEAPINSPECT"
enum { COPY_NOTE_TYPE = 0x48490001, COPY_IS_TORN = 1, COPY_IS_LAST = 2 };
