/* The report of `threads`: where each thread was. */
#pragma once

#include "output/document.h"
#include "view/view.h"

/* Adds the report of a profile that has one sample for each thread. Scripts get each thread, and
 * people see each distinct stack once. */
void threads_document(struct document *document, const struct profile *threads,
                      const struct view *view);
