/* The reports of `holders`. */
#pragma once

#include "format/format.h"
#include "model/holdings.h"

/* Both take the profile of paths. */
void holders_write_text(const struct holders *holders, const struct report *report, FILE *out);
void holders_write_json(const struct holders *holders, const struct report *report, FILE *out);
