/* The report of `holders --address`. */
#pragma once

#include <stdio.h>

#include "analysis/view.h"
#include "model/holdings.h"

void trace_write_text(const struct trace *trace, const struct view *view, size_t width, FILE *out);
void trace_write_json(const struct trace *trace, const note_vec *notes, const struct view *view,
                      FILE *out);
