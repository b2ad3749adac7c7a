/* Writes a target's text so that it stays text: it cannot end a string, open an element or drive a
 * terminal. Each function accepts any bytes, and writes valid UTF-8. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Writes a JSON string, with its quotes. */
void put_json_string(FILE *out, const char *text);
/* Writes the content or an attribute's value of an XML or HTML element. */
void put_markup(FILE *out, const char *text);
/* Writes `text` as put_markup does, between `start` and `end`, which are our own markup. */
void put_element(FILE *out, const char *start, const char *text, const char *end);

/* Returns how many columns of a terminal the text takes. It must already be printable. */
size_t text_columns(const char *text);
/* Returns a new string of at most `columns`. If the text is too wide, ".." stands for its end, or
 * with `keep_end` for its start. */
char *text_shortened(const char *text, size_t columns, bool keep_end);
