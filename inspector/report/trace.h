/* The report of `holders --address`. */
#pragma once

#include "graph/holdings.h"
#include "output/document.h"
#include "view/view_options.h"

/* Adds what lies at the address, and for a live object its path, referrers and allocation stack. */
void trace_document(struct document *document, const struct trace *trace, const note_vec *notes,
                    const struct view *view);
