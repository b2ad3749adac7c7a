/* The report of `info`. */
#pragma once

#include <stdio.h>

#include "heap/info.h"
#include "output/table.h"

void info_write_text(const struct info *info, bool show_layout, struct output_style style,
                     FILE *out);
/* `allocators` are the names of all that can be read: each has a list, even an empty one. */
void info_write_json(const struct info *info, const name_vec *allocators, bool show_layout,
                     FILE *out);
