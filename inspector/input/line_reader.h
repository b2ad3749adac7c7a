/* Splits UTF-8 text into lines, and undoes what editors, terminals and web pages do to them: any
 * line ending, blank lines, indentation, and no-break spaces. */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"

struct line_reader {
    struct bytes rest;       /* the text that is not read yet */
    VEC(char) line;          /* holds the line that was returned last */
    size_t number;           /* of that line, counting from 1 and including blank lines */
    bool ended_with_newline; /* false if the text ended inside that line */
    bool may_have_odd_spaces;
};

/* The reader borrows `text` until it is closed. */
void line_reader_open(struct line_reader *reader, struct bytes text);
void line_reader_close(struct line_reader *reader);

/* Returns the next line that is not blank, without the space around it, or null at the end. Each
 * typographic space becomes a plain one, and each NUL becomes '?'. The line belongs to the reader
 * and lasts until the next call. The caller may change its bytes. */
char *line_reader_next(struct line_reader *reader);
