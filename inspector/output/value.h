/* A value is one typed datum of a document, such as a size or the name of a function.
 *
 * Its type decides how each reader gets it:
 *
 *     made by          scripts get     people see      in a table
 *     value_bytes      1572864         1.5 MiB         right-aligned
 *     value_count      12345           12,345          right-aligned
 *     value_integer    12345           12345           right-aligned
 *     value_number     12345.4         12,345          right-aligned
 *     value_share      0.25            25.0%           right-aligned
 *     value_seconds    300             5.0 min         right-aligned
 *     value_address    "0x7f00"        0x7f00          left-aligned
 *     value_bool       true            yes             left-aligned
 *     value_text       "direct"        direct          left-aligned, and never cut
 *     value_name       "parse_row"     parse_row       loses its end on a narrow terminal
 *     value_path       "src/row.c"     src/row.c       loses its start on a narrow terminal
 *     value_list       ["a", "b"]      a, b            like a name
 *
 * A value may be unknown. Scripts then get null, and people see nothing. A null string, and a
 * number that is not finite, make an unknown value.
 *
 * A value copies the text that it is made from, which may be any bytes from a target. A function
 * that is passed a value takes it over, so make each value in the call that uses it. */
#pragma once

#include <stdbool.h>

#include "base/vec.h"

enum value_kind {
    VALUE_BYTES,
    VALUE_COUNT,
    VALUE_INTEGER,
    VALUE_NUMBER,
    VALUE_SHARE,
    VALUE_SECONDS,
    VALUE_ADDRESS,
    VALUE_BOOL,
    VALUE_TEXT,
    VALUE_NAME,
    VALUE_PATH,
    VALUE_LIST,
};

/* Only the renderers read these fields. */
struct value {
    enum value_kind kind;
    bool is_known;
    int64_t integer; /* for bytes, a count, an integer, an address and a bool */
    double real;     /* for a number, a share and seconds */
    char *text;      /* for a text, a name and a path */
    char *shown;     /* what people see in place of the usual form, or null */
    VEC(struct value) items;
};

struct value value_bytes(uint64_t bytes);
struct value value_count(uint64_t count);
/* For an identifier, a line number, or a figure that may be negative. */
struct value value_integer(int64_t integer);
/* For an estimate that need not be whole. */
struct value value_number(double number);
/* `share` is a fraction of 1. */
struct value value_share(double share);
struct value value_seconds(double seconds);
struct value value_address(uint64_t address);
struct value value_bool(bool truth);
struct value value_text(const char *text);
struct value value_name(const char *name);
struct value value_path(const char *path);
/* Makes an unknown value, for a key that has nothing to say. */
struct value value_null(void);

/* Makes an empty list, which value_append then fills. */
struct value value_list(void);
void value_append(struct value *list, struct value item);
/* Makes a list of names, which is unknown if there are none. */
struct value value_names(const name_vec *names);

/* Makes a name that people see cut to 100 columns even on a page or in a file, followed by `mark`.
 * It is for C++ types, whose names would push the next columns out of sight. */
struct value value_long_name(const char *name, const char *mark);

/* Returns `value`, a name or a path, as a text that a narrow terminal does not cut. */
struct value value_uncut(struct value value);

/* Makes a path that people see as "file.c:12", or as "file.c" if `line` is 0. */
struct value value_source_line(const char *file, uint32_t line);

/* Returns `value` if `is_known`, and otherwise an unknown value of the same type. */
struct value value_if(bool is_known, struct value value);
/* Returns `value`, which people will see as the formatted text, even if the value is unknown.
 * Scripts still get the value itself. */
struct value value_shown_as(struct value value, const char *format, ...) PRINTF_LIKE(2, 3);
/* Returns `value`, of which people will see nothing unless `is_shown`. Scripts still get it. */
struct value value_shown_if(bool is_shown, struct value value);

/* Returns a new string with what people see of the value. Control characters are spelled out. */
char *value_for_people(const struct value *value);
void value_free(struct value *value);
