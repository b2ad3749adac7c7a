/* Decides which files root may open for the confined child. The check itself runs as root, so it
 * parses only the ELF header and the section headers. */
#pragma once

#include <stdbool.h>

/* Returns whether `fd` is a program, a library or a debug file. A core is ELF too, but is refused,
 * because it holds another user's secrets. `fd` may be -1, and stays open. */
bool file_may_be_handed_over(int fd);
