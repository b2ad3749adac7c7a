/* The report of `arenas`. */
#pragma once

#include "output/document.h"
#include "report/memory_summary.h"
#include "view/view_options.h"

/* Adds the findings, the totals of the process, and each heap's census in its allocator's words. */
void arenas_document(struct document *document, const struct memory_summary *summary,
                     const struct view *view);

/* Adds to a page a bar for the whole process, and one for each heap. */
void arenas_add_bars(struct document *document, const struct memory_summary *summary);
