/* What every HTML page has. A page is one file, and asks the network for nothing. */
#pragma once

#include <stdio.h>

#include "base/notes.h"

/* The title, and before all else the warnings that make the result partial. */
void page_begin(const char *title, const note_vec *notes, FILE *out);
/* The sentences that a reader came for. */
void page_answer(const text_vec *sentences, FILE *out);
/* The other warnings; many are folded away. */
void page_warnings(const note_vec *notes, FILE *out);
void page_end(FILE *out);
