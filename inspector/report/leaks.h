/* The report of `leaks`. */
#pragma once

#include <stdio.h>

#include "graph/holdings.h"
#include "output/table.h"
#include "view/view.h"

/* Adds the facts that say how far the figures can be trusted. */
void leaks_add_caveats(note_vec *notes);

void leaks_write_text(const struct leaks *leaks, const note_vec *notes, const struct view *view,
                      struct output_style style, FILE *out);
void leaks_write_json(const struct leaks *leaks, const note_vec *notes, const struct view *view,
                      FILE *out);
