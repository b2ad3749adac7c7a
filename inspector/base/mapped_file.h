/* Files that are read through memory. The kernel can drop their pages at any time, so those do not
 * count as memory of ours. */
#pragma once

#include "base/cursor.h"

/* Makes the program end with a message and status 1, and not with SIGBUS, when a mapped file has
 * shrunk or its disk fails. Call it once, at start-up. */
void mapped_files_guard(void);

/* Maps the start of a file for reading. The result is empty if that cannot be done, or if it would
 * take a good part of what RLIMIT_AS leaves for the work itself. */
struct bytes mapped_file_open(int fd, uint64_t size);

/* Leaves the mapping empty, and accepts one that is. */
void mapped_file_close(struct bytes *mapping);
