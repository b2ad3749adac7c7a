/* What root may open for a child that reads untrusted bytes. This runs as root, so it reads little.
 */
#pragma once

#include <stdbool.h>

/* A program, a library or a debug file. A core is ELF too, and holds another user's secrets. */
bool file_may_be_handed_over(int fd);
