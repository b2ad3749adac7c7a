/* The report of `leaks`: the objects that nothing points to, in groups. */
#pragma once

#include "graph/holdings.h"
#include "output/document.h"
#include "view/view.h"

/* Adds the facts that say how far the figures can be trusted. They belong in every format. */
void leaks_add_caveats(note_vec *notes);

/* Adds the report. `notes` are those of the graph, after leaks_add_caveats. */
void leaks_document(struct document *document, const struct leaks *leaks, const note_vec *notes,
                    const struct view *view);
