/* The report of `trend`: how each site moved over a series of snapshots. */
#pragma once

#include "output/document.h"
#include "view/trend.h"

/* Adds the report of a trend that has been ranked. `last` is the newest snapshot, which gives the
 * sample type and its unit. */
void trend_document(struct document *document, const struct trend *trend,
                    const struct profile *last, const note_vec *notes, const struct view *view);
