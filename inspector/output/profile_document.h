/* The report of a profile or of a difference: its totals, its top sites and its stacks. */
#pragma once

#include "output/document.h"
#include "view/names.h"

/* Adds the report, as the view asks for it. A page also gets the profile's flame graph, which
 * `graph_key` names in the page's URL. The profile and the view must last until the document has
 * been written. */
void profile_document(struct document *document, const struct profile *profile,
                      const struct view *view, const char *graph_key);

/* Shows people the profile's own facts, with a line on `total` and one on the sampling. */
void profile_add_facts(struct document *document, const struct profile *profile,
                       const struct tally *total);
