/* A table for people, as aligned text or as HTML. */
#pragma once

#include <stdio.h>

#include "base/notes.h"

/* What text for people is written to. */
struct medium {
    size_t width; /* of the terminal; 0 for no limit */
    bool is_html;
};

struct table {
    /* A letter for each column: r is right-aligned, l is left-aligned, n is a name that may lose
     * its end to fit the terminal, and p is a path that may lose its start. */
    const char *columns;
    text_vec links;    /* for each row so far: the frames that it stands for, or null */
    VEC(char *) cells; /* row by row, the headings first */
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
                         struct medium medium, FILE *out);

/* Adds the notes, but for those of one code, and then a line on what is in use. */
void facts_open(note_vec *facts, const note_vec *notes, enum note_code later, uint64_t bytes,
                uint64_t objects);
/* Prints the facts as "key: value" lines, folded to the width. */
void facts_print(const note_vec *notes, struct medium medium, FILE *out);
/* Prints a paragraph, folded to the width. */
void paragraph_print(const char *text, size_t indent, struct medium medium, FILE *out);

/* Adds a cell for the name of a type or a path, which is cut if it would push the rest out of
 * sight. */
void table_add_name(struct table *table, const char *name, const char *mark);

/* Leaves a line empty, where the medium has lines. */
void gap_print(struct medium medium, FILE *out);
