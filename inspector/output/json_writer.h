/* Writes JSON as it goes. `key` is null inside an array and for the outermost value. */
#pragma once

#include <stdio.h>

#include "base/notes.h"

struct json {
    FILE *out;
    unsigned depth;
    bool needs_comma;
};

/* The caller then writes one whole value to the stream. */
void json_begin_value(struct json *json, const char *key);

/* `bracket` is '{' or '[', and its partner to close. */
void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);

/* A null `text` gives null. */
void json_string(struct json *json, const char *key, const char *text);
void json_integer(struct json *json, const char *key, int64_t number);
void json_number(struct json *json, const char *key, double number);
void json_bool(struct json *json, const char *key, bool value);
void json_address(struct json *json, const char *key, uint64_t address);

/* Null if there are none. */
void json_names(struct json *json, const char *key, const name_vec *names);

/* The keys that every report has: "partial", "facts", "warnings" and "warning_codes". */
void json_notes(struct json *json, const note_vec *notes);
