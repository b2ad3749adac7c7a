/* The report of `trend`. The profile of `report` is the last one, which gives the type and its
 * unit. */
#pragma once

#include "output/format.h"
#include "view/trend.h"

void trend_write_text(const struct trend *trend, const struct report *report, const note_vec *notes,
                      FILE *out);
void trend_write_json(const struct trend *trend, const struct report *report, const note_vec *notes,
                      FILE *out);
