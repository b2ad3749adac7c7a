/* The text of `report` where the user has not asked for more: what fits one screen. */
#pragma once

#include "output/document.h"
#include "report/report_data.h"
#include "view/view.h"

/* Sentences are folded at this column, and names are cut to fit, even where there is no terminal.
 */
enum { BRIEF_COLUMNS = 100 };

void report_brief_document(struct document *document, const struct report_data *data,
                           const struct view *view);
