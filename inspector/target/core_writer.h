/* Writes a copy of a process as an ELF core, which gdb and heapinspect can open. */
#pragma once

#include "base/zstd_file.h"
#include "target/memory_copy.h"

/* `target` has the threads and the mappings of the copy's instant. A page that the copy lacks lies
 * beyond the end of the file, so that no reader takes it for zeros. A failure shows in `out`. */
void core_write(const struct target *target, const struct memory_copy *copy, struct zstd_file *out);
