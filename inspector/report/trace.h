/* The report of `holders --address`. */
#pragma once

#include <stdio.h>

#include "graph/holdings.h"
#include "output/table.h"
#include "view/view.h"

void trace_write_text(const struct trace *trace, const struct view *view, struct output_style style,
                      FILE *out);
void trace_write_json(const struct trace *trace, const note_vec *notes, const struct view *view,
                      FILE *out);
