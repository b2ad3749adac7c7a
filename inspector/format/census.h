/* The report of `arenas`. */
#pragma once

#include <stdio.h>

#include "analysis/view.h"
#include "format/table.h"
#include "model/census.h"

void census_write_text(const struct census *census, const struct view *view, struct medium medium,
                       FILE *out);
void census_write_json(const struct census *census, FILE *out);
