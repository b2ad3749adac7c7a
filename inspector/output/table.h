/* A table for people, as aligned text or as HTML. */
#pragma once

#include "output/paragraphs.h"

struct table {
    /* A letter for each column: r is right-aligned, l is left-aligned, n is a name that may lose
     * its end to fit the terminal, and p is a path that may lose its start. */
    const char *columns;
    text_vec links; /* for each row so far: the frames that it stands for, or null */
    text_vec cells; /* row by row, the headings first */
};

/* `headings` are separated by '|'. */
void table_open(struct table *table, const char *columns, const char *headings);
void table_add(struct table *table, const char *format, ...) PRINTF_LIKE(2, 3);
/* On a page, the row that was last begun leads to the frames of this name. */
void table_link(struct table *table, const char *name);
void table_close(struct table *table);

/* Prints it after a blank line and a title, unless it has no rows, and says how many were left out.
 * A column whose cells are all empty is not shown. */
void table_print_section(const struct table *table, const char *title, size_t left_out,
                         struct output_style style, FILE *out);

/* Adds a cell for the name of a type or a path, which is cut if it would push the rest out of
 * sight. */
void table_add_name(struct table *table, const char *name, const char *mark);
