/* A table for people, as aligned text or as HTML. */
#pragma once

#include <stdio.h>

#include "base/notes.h"

struct table {
    /* A letter for each column: r is right-aligned, l is left-aligned, n is a name that may lose
     * its end to fit the terminal, and p is a path that may lose its start. */
    const char *columns;
    VEC(char *) cells; /* row by row, the headings first */
};

/* `headings` are separated by '|'. */
void table_open(struct table *table, const char *columns, const char *headings);
void table_add(struct table *table, const char *format, ...) PRINTF_LIKE(2, 3);
void table_close(struct table *table);

/* Prints it after a blank line and a title, unless it has no rows, and says how many were left out.
 * `width` is 0 for no limit. A column whose cells are all empty is not shown. */
void table_print_section(const struct table *table, const char *title, size_t left_out,
                         size_t width, FILE *out);
void table_print_html(const struct table *table, FILE *out);

/* Prints the facts as "key: value" lines, folded to the width. */
void facts_print(const note_vec *notes, size_t width, FILE *out);
/* Prints a paragraph, folded to the width. */
void paragraph_print(const char *text, size_t indent, size_t width, FILE *out);

/* Adds a cell for the name of a type or a path, which is cut if it would push the rest out of
 * sight. */
void table_add_name(struct table *table, const char *name, const char *mark);
