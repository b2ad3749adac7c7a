/* The report of `threads`: where each thread was. */
#pragma once

#include "death/death.h"
#include "output/document.h"
#include "view/view.h"

/* Adds the report of a profile that has one sample for each thread. Scripts get each thread, and
 * people see each distinct stack once. */
void threads_document(struct document *document, const struct profile *threads,
                      const struct view *view);

/* Opens a document with why the process died, as far as that shows without the heap. `input` names
 * the target in a command. */
void threads_add_death(struct document *document, const struct death *death, const char *input);
