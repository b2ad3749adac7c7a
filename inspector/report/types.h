/* The report of `types`: what the objects are. */
#pragma once

#include "graph/holdings.h"
#include "output/document.h"
#include "view/view.h"

/* Adds the facts that say how much is typed, and how to type more. They belong in every format. */
void types_add_facts(const struct type_groups *groups, note_vec *notes);

/* Adds the report. `notes` are those of the graph, after types_add_facts. */
void types_document(struct document *document, const struct type_groups *groups,
                    const note_vec *notes, const struct view *view);
