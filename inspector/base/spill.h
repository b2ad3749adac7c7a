/* Keeps large blocks in temporary files, for work that does not fit the memory. Each block is the
 * shared mapping of a file without a name, so the kernel keeps in memory what it has room for.
 * alloc.h takes its large blocks from here between spill_start and spill_stop. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Names the function that tells the user how much disk will be taken. Without one, which is the
 * default, spill_start fails. */
void spill_allow(void (*announce)(const char *text));

/* Starts to spill if a disk has room for `size` bytes, and announces that after `reason`, a clause.
 * Otherwise the error's message is a clause that says why not, and what to do. */
bool spill_start(uint64_t size, const char *reason, struct error *error);

/* Later blocks lie in memory again. Those in files stay valid. */
void spill_stop(void);
bool spill_is_on(void);

/* Returns how many more bytes large blocks can take: of the disk while spilling is on, and
 * otherwise of the memory. */
uint64_t spill_room(void);
