/* The report of `holders`: which root or container holds how much. */
#pragma once

#include "graph/holdings.h"
#include "output/document.h"
#include "view/view.h"

/* Adds the report. `paths` is the profile whose stacks are paths from a root, and scripts get all
 * its keys beside "holders". If the profile was narrowed by --focus, "holders" has the roots that
 * are left in it. The profile and the view must last until the document has been written. */
void holders_document(struct document *document, const struct holders *holders,
                      const struct profile *paths, const struct view *view);
