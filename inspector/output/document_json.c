/* Writes a document as JSON, with a line for each key of a report and each row of a table. */
#include <math.h>

#include "output/document_parts.h"
#include "output/escape.h"

/* A report's keys are one level deep and its rows two. Deeper values share their row's line. */
enum { LEVELS_ON_OWN_LINES = 2 };

struct writer {
    FILE *out;
    unsigned depth;        /* how many brackets are open */
    unsigned report_depth; /* the depth at which the innermost report began */
    bool needs_comma;
};

static bool breaks_lines(const struct writer *writer)
{
    return writer->depth && writer->depth <= writer->report_depth + LEVELS_ON_OWN_LINES;
}

/* Writes what comes before a value. `key` is null within a list, and for the outermost object. */
static void begin_value(struct writer *writer, const char *key)
{
    if (writer->needs_comma)
        fputc(',', writer->out);
    if (breaks_lines(writer))
        fprintf(writer->out, "\n%*s", 2 * (int)writer->depth, "");
    else if (writer->needs_comma)
        fputc(' ', writer->out);
    if (key) {
        put_json_string(writer->out, key);
        fputs(": ", writer->out);
    }
    writer->needs_comma = true;
}

static void open_bracket(struct writer *writer, const char *key, char bracket)
{
    begin_value(writer, key);
    fputc(bracket, writer->out);
    writer->depth++;
    writer->needs_comma = false;
}

static void close_bracket(struct writer *writer, char bracket)
{
    bool has_lines = breaks_lines(writer) && writer->needs_comma;
    writer->depth--;
    if (has_lines)
        fprintf(writer->out, "\n%*s", 2 * (int)writer->depth, "");
    fputc(bracket, writer->out);
    writer->needs_comma = true;
}

static void write_literal(struct writer *writer, const char *key, const char *literal)
{
    begin_value(writer, key);
    fputs(literal, writer->out);
}

/* A null `text` gives null. */
static void write_string(struct writer *writer, const char *key, const char *text)
{
    begin_value(writer, key);
    if (text)
        put_json_string(writer->out, text);
    else
        fputs("null", writer->out);
}

static void write_value(struct writer *writer, const char *key, const struct value *value)
{
    if (!value->is_known) {
        write_literal(writer, key, "null");
        return;
    }
    switch (value->kind) {
    case VALUE_BYTES:
    case VALUE_COUNT:
    case VALUE_INTEGER:
        begin_value(writer, key);
        fprintf(writer->out, "%lld", (long long)value->integer);
        break;
    case VALUE_NUMBER:
    case VALUE_SHARE:
    case VALUE_SECONDS:
        begin_value(writer, key);
        fprintf(writer->out, "%.15g", value->real);
        break;
    case VALUE_ADDRESS:
        /* It is a string because many readers of JSON keep only 53 bits of a number. */
        begin_value(writer, key);
        fprintf(writer->out, "\"0x%llx\"", (unsigned long long)value->integer);
        break;
    case VALUE_BOOL:
        write_literal(writer, key, value->integer ? "true" : "false");
        break;
    case VALUE_TEXT:
    case VALUE_NAME:
    case VALUE_PATH:
        write_string(writer, key, value->text);
        break;
    case VALUE_LIST:
        open_bracket(writer, key, '[');
        vec_each (item, &value->items)
            write_value(writer, NULL, item);
        close_bracket(writer, ']');
        break;
    }
}

static bool is_fact(const struct note *note)
{
    return note->level == LEVEL_FACT && note->code != NOTE_FOR_MACHINES;
}

static bool is_warning(const struct note *note)
{
    return note->level != LEVEL_FACT;
}

static bool is_comment(const struct note *note)
{
    return note->code == NOTE_FOR_MACHINES;
}

static void write_note_texts(struct writer *writer, const char *key, const note_vec *notes,
                             bool (*belongs)(const struct note *note))
{
    open_bracket(writer, key, '[');
    vec_each (note, notes)
        if (belongs(note))
            write_string(writer, NULL, note->text);
    close_bracket(writer, ']');
}

static void write_notes(struct writer *writer, const note_vec *notes)
{
    write_literal(writer, "partial", notes_are_partial(notes) ? "true" : "false");
    write_note_texts(writer, "facts", notes, is_fact);
    write_note_texts(writer, "warnings", notes, is_warning);
    open_bracket(writer, "warning_codes", '[');
    vec_each (note, notes)
        if (is_warning(note))
            write_string(writer, NULL, note_code_name(note->code));
    close_bracket(writer, ']');
    if (notes_find(notes, NOTE_FOR_MACHINES))
        write_note_texts(writer, "comments", notes, is_comment);
}

static void write_findings(struct writer *writer, const finding_vec *findings)
{
    open_bracket(writer, "conclusions", '[');
    vec_each (finding, findings) {
        AUTO_FREE char *text = finding_text(finding);
        write_string(writer, NULL, text);
    }
    close_bracket(writer, ']');
    open_bracket(writer, "findings", '[');
    vec_each (finding, findings) {
        struct value bytes = value_number(round(finding->bytes));
        open_bracket(writer, NULL, '{');
        write_string(writer, "code", finding->code);
        write_value(writer, "bytes", &bytes);
        write_string(writer, "sentence", finding->sentence);
        write_string(writer, "advice", finding->advice);
        write_string(writer, "command", finding->command);
        close_bracket(writer, '}');
    }
    close_bracket(writer, ']');
}

static void write_parts(struct writer *writer, const struct document *document);

/* A report within another gets lines of its own, as if it stood alone. */
static void write_object(struct writer *writer, const char *key, const struct document *document,
                         bool is_report)
{
    unsigned outer_depth = writer->report_depth;
    open_bracket(writer, key, '{');
    if (is_report)
        writer->report_depth = writer->depth - 1;
    write_parts(writer, document);
    close_bracket(writer, '}');
    writer->report_depth = outer_depth;
}

static void write_rows(struct writer *writer, const struct part *part)
{
    const struct document_table *table = part->table;
    open_bracket(writer, part->key, '[');
    vec_each (row, &table->rows)
        if (document_has_parts_for(*row, READERS_OF_JSON))
            write_object(writer, NULL, *row, part->kind == PART_SECTIONS);
    for (size_t index = 0; table->source.fill; index++) {
        CLEANUP(document_clear) struct document row = {.inherited = table->inherited};
        if (!table->source.fill(table->source.context, index, &row))
            break;
        write_object(writer, NULL, &row, false);
    }
    close_bracket(writer, ']');
}

static void write_part(struct writer *writer, const struct part *part)
{
    switch (part->kind) {
    case PART_VALUE:
    case PART_SENTENCES:
        write_value(writer, part->key, &part->value);
        break;
    case PART_NOTES:
        write_notes(writer, &part->notes);
        break;
    case PART_FINDINGS:
        write_findings(writer, &part->findings.list);
        break;
    case PART_SECTION:
        if (part->key)
            write_object(writer, part->key, part->child, part->label);
        else
            write_parts(writer, part->child);
        break;
    case PART_TABLE:
    case PART_SECTIONS:
        write_rows(writer, part);
        break;
    case PART_PARAGRAPH:
    case PART_ITEM:
    case PART_LISTING:
    case PART_BAR:
    case PART_FLAME_GRAPH:
    case PART_HOLDER_TREE:
    case PART_EXCERPT:
        break;
    }
}

static void write_parts(struct writer *writer, const struct document *document)
{
    vec_each (part, &document->parts)
        if (part->readers & READERS_OF_JSON)
            write_part(writer, part);
}

void document_write_json(const struct document *document, FILE *out)
{
    write_object(&(struct writer){.out = out}, NULL, document, true);
    fputc('\n', out);
}
