#include "output/json_writer.h"

#include <math.h>

#include "output/escape.h"

/* Deeper values share the line of the row that they are in. */
enum { DEEPEST_ON_OWN_LINE = 2 };

void json_begin_value(struct json *json, const char *key)
{
    if (json->needs_comma)
        fputc(',', json->out);
    if (json->depth && json->depth <= DEEPEST_ON_OWN_LINE)
        fprintf(json->out, "\n%*s", 2 * (int)json->depth, "");
    else if (json->needs_comma)
        fputc(' ', json->out);
    if (key) {
        put_json_string(json->out, key);
        fputs(": ", json->out);
    }
    json->needs_comma = true;
}

void json_open(struct json *json, const char *key, char bracket)
{
    json_begin_value(json, key);
    fputc(bracket, json->out);
    json->depth++;
    json->needs_comma = false;
}

void json_close(struct json *json, char bracket)
{
    if (json->depth-- <= DEEPEST_ON_OWN_LINE && json->needs_comma)
        fprintf(json->out, "\n%*s", 2 * (int)json->depth, "");
    fputc(bracket, json->out);
    json->needs_comma = true;
    if (!json->depth)
        fputc('\n', json->out);
}

void json_string(struct json *json, const char *key, const char *text)
{
    json_begin_value(json, key);
    if (text)
        put_json_string(json->out, text);
    else
        fputs("null", json->out);
}

void json_integer(struct json *json, const char *key, int64_t number)
{
    json_begin_value(json, key);
    fprintf(json->out, "%lld", (long long)number);
}

void json_number(struct json *json, const char *key, double number)
{
    json_begin_value(json, key);
    if (isfinite(number))
        fprintf(json->out, "%.15g", number);
    else
        fputs("null", json->out);
}

void json_bool(struct json *json, const char *key, bool value)
{
    json_begin_value(json, key);
    fputs(value ? "true" : "false", json->out);
}

void json_address(struct json *json, const char *key, uint64_t address)
{
    json_begin_value(json, key);
    fprintf(json->out, "\"0x%llx\"", (unsigned long long)address);
}

void json_names(struct json *json, const char *key, const name_vec *names)
{
    if (!names->len) {
        json_string(json, key, NULL);
        return;
    }
    json_open(json, key, '[');
    vec_each (name, names)
        json_string(json, NULL, *name);
    json_close(json, ']');
}

void json_notes(struct json *json, const note_vec *notes)
{
    json_bool(json, "partial", notes_are_partial(notes));
    for (int warnings = 0; warnings < 2; warnings++) {
        json_open(json, warnings ? "warnings" : "facts", '[');
        vec_each (note, notes)
            if ((note->level != LEVEL_FACT) == warnings && note->code != NOTE_FOR_MACHINES)
                json_string(json, NULL, note->text);
        json_close(json, ']');
    }
    json_open(json, "warning_codes", '[');
    vec_each (note, notes)
        if (note->level != LEVEL_FACT)
            json_string(json, NULL, note_code_name(note->code));
    json_close(json, ']');
    if (!notes_find(notes, NOTE_FOR_MACHINES))
        return;
    json_open(json, "comments", '[');
    vec_each (note, notes)
        if (note->code == NOTE_FOR_MACHINES)
            json_string(json, NULL, note->text);
    json_close(json, ']');
}
