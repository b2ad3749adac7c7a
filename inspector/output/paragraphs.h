/* Paragraphs and lines of facts, as folded text or as HTML. */
#pragma once

#include <stdio.h>

#include "base/notes.h"

/* What text for people is written to. */
struct output_style {
    size_t width; /* of the terminal; 0 for no limit */
    bool is_html;
};

/* Prints the facts as "key: value" lines, folded to the width. */
void facts_print(const note_vec *notes, struct output_style style, FILE *out);
/* Prints a paragraph, folded to the width. */
void paragraph_print(const char *text, size_t indent, struct output_style style, FILE *out);
/* Leaves a line empty, where the medium has lines. */
void gap_print(struct output_style style, FILE *out);
