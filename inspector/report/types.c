#include "report/types.h"

#include <math.h>

#include "base/text.h"
#include "report/graph_parts.h"

/* The header names a few void pointers, and only those that are worth the trouble of --type. */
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
    notes_add_fact(notes, NOTE_TYPES, "typed",
                   "%.1f%% of the bytes%s; the rest goes by its size%s%s",
                   floor(1000 * share_of(groups, groups->typed_bytes)) / 10, guessed,
                   advice ? ", since " : "", advice ? advice : "");
    if (groups->spare_bytes)
        notes_add_fact(notes, NOTE_TYPES, "waste", "%s is the spare capacity of containers",
                       human_bytes((double)groups->spare_bytes).text);
    for (size_t i = 0; i < MIN(groups->hiding.len, HIDING_FIELDS_TOLD); i++) {
        const struct hiding_field *field = &groups->hiding.at[i];
        if (share_of(groups, field->bytes) >= MIN_HIDDEN_SHARE)
            notes_add_fact(notes, NOTE_TYPES, "hidden",
                           "%s (%.0f%%) lies behind the void * %s; say what it points to with "
                           "--type '%s=TYPE'",
                           human_bytes((double)field->bytes).text,
                           100 * share_of(groups, field->bytes), field->name, field->name);
    }
}

/* Returns a new string, or null if the group has no type. */
static char *join_evidence(const struct type_group *group)
{
    char *joined = NULL;
    for (enum evidence evidence = EVIDENCE_NONE + 1; evidence < EVIDENCES; evidence++)
        if (group->of_evidence[evidence])
            text_append(&joined, ", ", "%s", evidence_name(evidence));
    return joined;
}

static void add_row(struct document_table *table, const struct type_groups *groups,
                    const struct type_group *group)
{
    struct document *row = table_add_row(table);
    AUTO_FREE char *evidence = join_evidence(group);
    document_add(row, "bytes", "bytes", value_bytes(group->bytes));
    document_add(row, "share", "share", value_share(share_of(groups, group->bytes)));
    document_add(row, "objects", "objects", value_count(group->objects));
    document_add(row, "retained", "retains", value_bytes(group->retained));
    document_add(row, "waste", "spare", value_shown_if(group->spare, value_bytes(group->spare)));
    document_add(row, "name", "type", value_long_name(group->name, ""));
    document_add(row, NULL, "example",
                 value_if(group->examples.count, value_address(group->examples.addresses[0])));
    document_add(row, "evidence", "evidence", value_name(evidence));
    document_add(row, "guessed_objects", NULL, value_count(group->of_evidence[EVIDENCE_LIKENESS]));
    document_add(row, "holder", "mostly held by", value_name(group->holder));
    examples_add_to_row(row, &group->examples);
}

static void add_hiding_fields(struct document *document, const struct type_groups *groups,
                              const struct view *view)
{
    struct document_table *table = document_add_table(document, "hidden", NULL);
    for (size_t i = 0; i < view_rows(view, groups->hiding.len); i++) {
        const struct hiding_field *field = &groups->hiding.at[i];
        struct document *row = table_add_row(table);
        document_add(row, "field", NULL, value_name(field->name));
        document_add(row, "objects", NULL, value_count(field->objects));
        document_add(row, "bytes", NULL, value_bytes(field->bytes));
    }
}

void types_document(struct document *document, const struct type_groups *groups,
                    const note_vec *notes, const struct view *view)
{
    graph_add_totals(document, groups->live_objects, groups->live_bytes, &groups->allocators);
    document_add(document, "typed_share", NULL, value_share(share_of(groups, groups->typed_bytes)));
    document_add(document, "guessed_share", NULL,
                 value_share(share_of(groups, groups->guessed_bytes)));
    document_add(document, "waste", NULL, value_bytes(groups->spare_bytes));
    graph_add_first_facts(document, notes, NOTE_TYPES, groups->live_objects, groups->live_bytes);
    graph_add_later_facts(document, notes, NOTE_TYPES);
    document_add_notes(document, notes);

    struct document_table *table = document_add_table(document, "types", "");
    struct document_table *contents = document_add_sections(document, NULL);
    size_t rows = table_limit(table, groups->list.len, view->top);
    for (size_t i = 0; i < rows; i++) {
        const struct type_group *group = &groups->list.at[i];
        add_row(table, groups, group);
        examples_add_contents(contents, group->name, &group->examples);
    }
    add_hiding_fields(document, groups, view);
}
