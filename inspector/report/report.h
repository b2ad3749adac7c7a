/* What `report` writes: its conclusions, and then each command's own report. */
#pragma once

#include <stdio.h>

#include "output/table.h"
#include "report/report_data.h"
#include "view/view.h"

/* It takes from each part's notes what the head already says. */
void findings_write_text(struct findings *findings, const struct view *view,
                         struct output_style style, FILE *out);
void findings_write_html(struct findings *findings, const struct view *view, FILE *out);
void findings_write_json(const struct findings *findings, const struct view *view, FILE *out);
