/* The report of `holders --address`. */
#pragma once

#include <stdio.h>

#include "analysis/view.h"
#include "format/table.h"
#include "model/holdings.h"

void trace_write_text(const struct trace *trace, const struct view *view, struct medium medium,
                      FILE *out);
void trace_write_json(const struct trace *trace, const note_vec *notes, const struct view *view,
                      FILE *out);
