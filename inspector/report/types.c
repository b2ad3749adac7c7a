#include "report/types.h"

#include <math.h>

#include "base/text.h"
#include "output/table.h"
#include "report/graph_parts.h"

enum { HIDING_FIELDS_TOLD = 3 };
#define MIN_HIDDEN_SHARE 0.05

static double share_of(const struct type_groups *groups, uint64_t bytes)
{
    return (double)bytes / (double)MAX(groups->live_bytes, 1);
}

void types_add_facts(const struct type_groups *groups, note_vec *notes)
{
    AUTO_FREE char *guessed =
        groups->guessed_bytes
            ? text_format(", %.1f%% by a guess", 100 * share_of(groups, groups->guessed_bytes))
            : text_copy("");
    const char *advice = type_groups_advice(groups);
    notes_add(notes, NOTE_TYPES, "typed: %.1f%% of the bytes%s; the rest goes by its size%s%s",
              floor(1000 * share_of(groups, groups->typed_bytes)) / 10, guessed,
              advice ? ", since " : "", advice ? advice : "");
    if (groups->spare_bytes)
        notes_add(notes, NOTE_TYPES, "waste: %s is the spare capacity of containers",
                  human_bytes((double)groups->spare_bytes).text);
    for (size_t i = 0; i < MIN(groups->hiding.len, HIDING_FIELDS_TOLD); i++) {
        const struct hiding_field *field = &groups->hiding.at[i];
        if (share_of(groups, field->bytes) >= MIN_HIDDEN_SHARE)
            notes_add(notes, NOTE_TYPES,
                      "hidden: %s (%.0f%%) lies behind the void * %s; say what it points to with "
                      "--type '%s=TYPE'",
                      human_bytes((double)field->bytes).text, 100 * share_of(groups, field->bytes),
                      field->name, field->name);
    }
}

/* A new string, or null. */
static char *join_evidence(const struct type_group *group)
{
    char *joined = NULL;
    for (enum evidence evidence = EVIDENCE_NONE + 1; evidence < EVIDENCES; evidence++)
        if (group->of_evidence[evidence])
            text_append(&joined, ", ", "%s", evidence_name(evidence));
    return joined;
}

static void add_row(struct table *table, const struct type_groups *groups,
                    const struct type_group *group)
{
    AUTO_FREE char *evidence = join_evidence(group);
    table_add(table, "%s", human_bytes((double)group->bytes).text);
    table_add(table, "%.1f%%", 100 * share_of(groups, group->bytes));
    table_add(table, "%s", human_count((double)group->objects).text);
    table_add(table, "%s", human_bytes((double)group->retained).text);
    table_add(table, "%s", group->spare ? human_bytes((double)group->spare).text : "");
    table_add_name(table, group->name, "");
    table_add(table, "%s", evidence ? evidence : "");
    table_add(table, "%s", group->holder ? group->holder : "");
}

void types_write_text(const struct type_groups *groups, const note_vec *notes,
                      const struct view *view, struct output_style style, FILE *out)
{
    CLEANUP(notes_free) note_vec facts = {0};
    facts_open(&facts, notes, NOTE_TYPES, groups->live_bytes, groups->live_objects);
    notes_copy(&facts, notes);
    facts_print(&facts, style, out);

    CLEANUP(table_close) struct table table;
    size_t rows = view_rows(view, groups->list.len);
    table_open(&table, "rrrrrnnn",
               "bytes|share|objects|retains|spare|type|evidence|mostly held by");
    for (size_t i = 0; i < rows; i++)
        add_row(&table, groups, &groups->list.at[i]);
    table_print_section(&table, "", groups->list.len - rows, style, out);
    for (size_t i = 0; i < rows; i++)
        examples_print(groups->list.at[i].name, &groups->list.at[i].examples, style, out);
}

static void write_group(struct json *json, const struct type_group *group)
{
    AUTO_FREE char *evidence = join_evidence(group);
    json_open(json, NULL, '{');
    json_string(json, "name", group->name);
    json_integer(json, "objects", (int64_t)group->objects);
    json_integer(json, "bytes", (int64_t)group->bytes);
    json_integer(json, "retained", (int64_t)group->retained);
    json_string(json, "evidence", evidence);
    json_integer(json, "guessed_objects", (int64_t)group->of_evidence[EVIDENCE_LIKENESS]);
    json_integer(json, "waste", (int64_t)group->spare);
    json_string(json, "holder", group->holder);
    examples_write_json(json, &group->examples);
    json_close(json, '}');
}

void types_write_json(const struct type_groups *groups, const note_vec *notes,
                      const struct view *view, FILE *out)
{
    struct json json = {.out = out};
    json_open(&json, NULL, '{');
    json_integer(&json, "live_objects", (int64_t)groups->live_objects);
    json_integer(&json, "live_bytes", (int64_t)groups->live_bytes);
    json_number(&json, "typed_share", share_of(groups, groups->typed_bytes));
    json_number(&json, "guessed_share", share_of(groups, groups->guessed_bytes));
    json_integer(&json, "waste", (int64_t)groups->spare_bytes);
    totals_write_json(&json, &groups->allocators);
    json_notes(&json, notes);
    json_open(&json, "types", '[');
    for (size_t i = 0; i < view_rows(view, groups->list.len); i++)
        write_group(&json, &groups->list.at[i]);
    json_close(&json, ']');
    json_open(&json, "hidden", '[');
    for (size_t i = 0; i < view_rows(view, groups->hiding.len); i++) {
        json_open(&json, NULL, '{');
        json_string(&json, "field", groups->hiding.at[i].name);
        json_integer(&json, "objects", (int64_t)groups->hiding.at[i].objects);
        json_integer(&json, "bytes", (int64_t)groups->hiding.at[i].bytes);
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_close(&json, '}');
}
