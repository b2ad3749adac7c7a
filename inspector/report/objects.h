/* The report of `objects`. */
#pragma once

#include <stdio.h>

#include "output/table.h"
#include "view/ages.h"

/* `answer` is null unless an address was asked for. */
void objects_write_text(struct ages *ages, const struct address_answer *answer,
                        const struct view *view, struct output_style style, FILE *out);
void objects_write_json(struct ages *ages, const struct address_answer *answer,
                        const struct view *view, FILE *out);
