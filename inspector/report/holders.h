/* The reports of `holders`. */
#pragma once

#include "graph/holdings.h"
#include "output/format.h"

/* Both take the profile of paths. */
void holders_write_text(const struct holders *holders, const struct report *report, FILE *out);
void holders_write_json(const struct holders *holders, const struct report *report, FILE *out);
