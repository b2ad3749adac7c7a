/* The report of `report`: its findings, and then each other command's own report. */
#pragma once

#include "output/document.h"
#include "report/report_data.h"
#include "view/view.h"

/* Adds the report. The data and the view must last until the document has been written. */
void report_document(struct document *document, const struct report_data *data,
                     const struct view *view);
