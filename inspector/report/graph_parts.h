/* The parts that the reports of `holders`, `leaks` and `types` have in common. */
#pragma once

#include "graph/holdings.h"
#include "output/document.h"

/* Gives scripts "live_objects", "live_bytes", and "allocators" with each allocator's share. */
void graph_add_totals(struct document *document, uint64_t objects, uint64_t bytes,
                      const struct allocator_totals *allocators);

/* Shows people the facts among the notes, and then a line on what is in use. The facts of the code
 * `later` are left out; they belong after the caller's own, where graph_add_later_facts puts them.
 */
void graph_add_first_facts(struct document *document, const note_vec *notes, enum note_code later,
                           uint64_t objects, uint64_t bytes);
void graph_add_later_facts(struct document *document, const note_vec *notes, enum note_code later);

/* Gives scripts a row's "examples", and beside them "contents" if the user asked for those. */
void examples_add_to_row(struct document *row, const struct examples *examples);
/* Shows people the contents of the examples under `title`, as one of `sections`. It adds nothing
 * unless the user asked for contents. */
void examples_add_contents(struct document_table *sections, const char *title,
                           const struct examples *examples);
