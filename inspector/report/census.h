/* The report of `arenas`. */
#pragma once

#include <stdio.h>

#include "heap/census.h"
#include "output/table.h"
#include "view/view.h"

void census_write_text(const struct census *census, const struct view *view,
                       struct output_style style, FILE *out);
void census_write_json(const struct census *census, FILE *out);
