/* A target's text stays text, whatever the medium. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

void put_printable(FILE *out, const char *text);
/* With its quotes. */
void put_json_string(FILE *out, const char *text);
/* For the content or an attribute of an XML or HTML element. */
void put_markup(FILE *out, const char *text);
/* The same, between two pieces of our own markup. */
void put_element(FILE *out, const char *start, const char *text, const char *end);

/* Columns on a terminal, for text that is already printable. */
size_t text_columns(const char *text);
/* A new string of at most `columns`, with ".." for what is left out of its end or its start. */
char *text_shortened(const char *text, size_t columns, bool keep_end);
