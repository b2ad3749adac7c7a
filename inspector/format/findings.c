#include "format/findings.h"

#include "base/text.h"
#include "format/census.h"
#include "format/holders.h"
#include "format/json_writer.h"
#include "format/leaks.h"
#include "format/table.h"
#include "format/threads.h"
#include "format/types.h"

static void print_list(const text_vec *sentences, size_t width, FILE *out)
{
    vec_each (sentence, sentences) {
        AUTO_FREE char *item = text_format("- %s", *sentence);
        paragraph_print(item, 2, width, out);
    }
}

/* Returns whether there is such a part. */
static bool begin_part(bool is_there, const char *title, note_vec *notes, const note_vec *head,
                       FILE *out)
{
    if (!is_there)
        return false;
    fprintf(out, "\n== %s ==\n", title);
    vec_each (note, head)
        if (note->level == LEVEL_FACT)
            notes_drop_code(notes, note->code);
    return true;
}

void findings_write_text(struct findings *findings, const struct view *view, size_t width,
                         FILE *out)
{
    const note_vec *head = &findings->notes;
    CLEANUP(notes_free) note_vec of_types = {0};
    CLEANUP(notes_free) note_vec of_leaks = {0};
    print_list(&findings->conclusions, width, out);
    if (findings->gaps.len)
        fputs("\nWhat could not be learned:\n", out);
    print_list(&findings->gaps, width, out);
    fputc('\n', out);
    facts_print(head, width, out);
    if (begin_part(findings->has_stacks, "Who allocated it", &findings->stacks.notes, head, out))
        text_write(&(struct report){&findings->stacks, view, width}, out);
    if (begin_part(findings->has_graph, "What holds it (holders)", &findings->paths.notes, head,
                   out))
        holders_write_text(&findings->holders, &(struct report){&findings->paths, view, width},
                           out);
    if (begin_part(findings->has_graph, "What it is (types)", &of_types, head, out)) {
        types_add_facts(&findings->types, &of_types);
        types_write_text(&findings->types, &of_types, view, width, out);
    }
    if (begin_part(findings->has_graph, "What is lost (leaks)", &of_leaks, head, out)) {
        leaks_add_caveats(&findings->leaks, &of_leaks);
        leaks_write_text(&findings->leaks, &of_leaks, view, width, out);
    }
    if (begin_part(findings->has_census, "Where it sits (arenas)", &findings->census.notes, head,
                   out))
        census_write_text(&findings->census, view, width, out);
    if (begin_part(findings->has_threads, "Where the threads were (threads)",
                   &findings->threads.notes, head, out))
        threads_write_text(&(struct report){&findings->threads, view, width}, out);
}

static void write_sentences(struct json *json, const char *key, const text_vec *sentences)
{
    json_open(json, key, '[');
    vec_each (sentence, sentences)
        json_string(json, NULL, *sentence);
    json_close(json, ']');
}

/* Returns whether the caller is to write the value. */
static bool begin_value(struct json *json, const char *key, bool is_there)
{
    if (is_there)
        json_begin_value(json, key);
    else
        json_string(json, key, NULL);
    return is_there;
}

void findings_write_json(const struct findings *findings, const struct view *view, FILE *out)
{
    struct json json = {.out = out};
    CLEANUP(notes_free) note_vec of_types = {0};
    notes_copy(&of_types, &findings->paths.notes);
    notes_drop_code(&of_types, NOTE_HOLDERS);
    CLEANUP(notes_free) note_vec of_leaks = {0};
    notes_copy(&of_leaks, &of_types);
    json_open(&json, NULL, '{');
    write_sentences(&json, "conclusions", &findings->conclusions);
    write_sentences(&json, "unknown", &findings->gaps);
    json_notes(&json, &findings->notes);
    if (begin_value(&json, "profile", findings->has_stacks))
        json_write(&(struct report){&findings->stacks, view, 0}, out);
    if (begin_value(&json, "arenas", findings->has_census))
        census_write_json(&findings->census, out);
    if (begin_value(&json, "holders", findings->has_graph))
        holders_write_json(&findings->holders, &(struct report){&findings->paths, view, 0}, out);
    if (begin_value(&json, "leaks", findings->has_graph)) {
        leaks_add_caveats(&findings->leaks, &of_leaks);
        leaks_write_json(&findings->leaks, &of_leaks, view, out);
    }
    if (begin_value(&json, "types", findings->has_graph)) {
        types_add_facts(&findings->types, &of_types);
        types_write_json(&findings->types, &of_types, view, out);
    }
    if (begin_value(&json, "threads", findings->has_threads))
        threads_write_json(&(struct report){&findings->threads, view, 0}, out);
    json_close(&json, '}');
}
