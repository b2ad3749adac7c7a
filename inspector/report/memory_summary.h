/* Where all of a process's memory sits: a census for each allocator, and the other mappings. */
#pragma once

#include "snapshot/snapshot.h"

/* Each allocator has a capture of its own, and `first` is that of the first. With a name, only that
 * allocator is read. The census and the capture need freeing even on failure. */
bool memory_summary_take(struct session *session, const char *allocator, struct census *census,
                         struct capture *first, struct error *error);
/* The same from the copy that a graph was made of, which has all that it needs. */
void memory_summary_of_copy(struct session *session, const struct capture *copy,
                            struct census *census);
