/* Text files as people pass them on: with any line ending, a byte-order mark, or in UTF-16. */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"

struct line_reader {
    struct bytes rest;
    byte_vec converted;
    VEC(char) line;
    size_t number;
    bool has_odd_spaces;
    bool ended_with_newline; /* of the last line given */
};

void line_reader_open(struct line_reader *reader, struct bytes file);
void line_reader_close(struct line_reader *reader);

/* The next line that is not blank, without the space around it, or null. */
char *line_reader_next(struct line_reader *reader);
