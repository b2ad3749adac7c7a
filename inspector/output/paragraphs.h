/* Paragraphs and lines of facts, as folded text or as HTML. */
#pragma once

#include <stdio.h>

#include "base/notes.h"

/* What text for people is written to. */
struct output_style {
    size_t width; /* of the terminal; 0 for no limit */
    bool is_html;
};

/* Adds the notes, but for those of one code, and then a line on what is in use. */
void facts_open(note_vec *facts, const note_vec *notes, enum note_code later, uint64_t bytes,
                uint64_t objects);
/* Prints the facts as "key: value" lines, folded to the width. */
void facts_print(const note_vec *notes, struct output_style style, FILE *out);
/* Prints a paragraph, folded to the width. */
void paragraph_print(const char *text, size_t indent, struct output_style style, FILE *out);
/* Leaves a line empty, where the medium has lines. */
void gap_print(struct output_style style, FILE *out);
