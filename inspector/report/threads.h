/* The report of `threads`, from a profile with a sample for each. */
#pragma once

#include "output/format.h"

void threads_write_text(const struct report *report, FILE *out);
void threads_write_json(const struct report *report, FILE *out);
