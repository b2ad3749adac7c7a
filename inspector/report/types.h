/* The report of `types`. */
#pragma once

#include <stdio.h>

#include "graph/holdings.h"
#include "output/table.h"
#include "view/view.h"

/* Adds the facts that say how much is typed, and how to type more. */
void types_add_facts(const struct type_groups *groups, note_vec *notes);

void types_write_text(const struct type_groups *groups, const note_vec *notes,
                      const struct view *view, struct output_style style, FILE *out);
void types_write_json(const struct type_groups *groups, const note_vec *notes,
                      const struct view *view, FILE *out);
