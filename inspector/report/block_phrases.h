/* The parts of the sentences on a damaged or misused block. Each function returns a new string. */
#pragma once

#include "death/death.h"

/* "the `User` at 0x5000", or "the block of 64 bytes at 0x5000". */
char *phrase_block(const struct block *block);

/* The same, with "`name` of" before it if the block has a field that matters. */
char *phrase_field(const struct block *block);

/* "`users` and `cache`". It is empty if the block has no owners. */
char *phrase_owners(const struct block *block);

/* The block's field, and in parentheses what holds the block and where it was allocated. */
char *phrase_held_field(const struct block *block);

/* "`timers` still points to it", or "nothing points to it now". */
char *phrase_dangling(const struct block *block);

/* The command that shows the block, without its input; or null if there is no block. */
char *command_for_block(const struct block *block);
