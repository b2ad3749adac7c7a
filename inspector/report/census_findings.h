/* Says in a few sentences what dominates a process's memory. */
#pragma once

#include <stdbool.h>

struct memory_summary;

/* The code of the finding on a heap's live objects. A report that has the graph leaves that finding
 * out, since the graph says more of them. */
#define FINDING_LIVE_OBJECTS "live_objects"
/* The codes of those on the other memory, which a report replaces by its groups of mappings. */
#define FINDING_OUTSIDE_HEAPS "outside_heaps"
#define FINDING_MAPPED_FILES "mapped_files"

/* Fills the summary's findings from its heaps and its mappings, and ranks them. If what a partial
 * census lacks could change what dominates, the only finding says that. `lacks_a_heap` means that a
 * whole heap could not be read. */
void census_findings_add(struct memory_summary *summary, bool lacks_a_heap);
