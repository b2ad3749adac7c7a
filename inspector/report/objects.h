/* The report of `objects`. */
#pragma once

#include "output/document.h"
#include "view/ages.h"

/* `answer` is null unless an address was asked for. People then see only that address's object. */
void objects_document(struct document *document, struct ages *ages,
                      const struct address_answer *answer, const struct view *view);
