/* The way of a capture that needs a running process's threads, or all of its memory. */
#pragma once

#include "snapshot/copy.h"

/* Fills the session's memory_copy. A stop that would outlast the limit is not begun. */
bool read_whole(struct session *session, struct capture *capture, struct error *error);
