#include "report/leaks.h"

#include "base/text.h"
#include "report/graph_parts.h"

enum { CALLERS_SHOWN = 4 };

void leaks_add_caveats(note_vec *notes)
{
    if (notes_are_partial(notes)) {
        notes_add_fact(notes, NOTE_LEAKS, "caution",
                       "every leak here is in doubt, since a pointer to it may be in the memory "
                       "that is missing");
        return;
    }
    notes_add_fact(notes, NOTE_LEAKS, "caution",
                   "this is a lower bound, since a stale word can hide a leak; and a disguised "
                   "pointer (packed, compressed or XORed) can fake one");
}

/* Returns a new string, which is empty if nothing is known of where the objects were allocated. */
static char *describe_origin(const struct leak_group *group)
{
    if (group->likely_site)
        return text_format("(likely %s)", group->likely_site);
    char *joined = text_copy("");
    for (size_t i = group->site; i < MIN(group->stack.len, group->site + CALLERS_SHOWN); i++)
        text_append(&joined, " < ", "%s", group->stack.at[i]);
    return joined;
}

static struct value directness(const struct leak_group *group)
{
    struct value value = value_bool(group->is_direct);
    if (2 * group->cycles > group->objects)
        return value_shown_as(value, "direct, in %s cycle%s",
                              human_count((double)group->cycles).text, plural(group->cycles));
    return value_shown_as(value, "%s", group->is_direct ? "direct" : "indirect");
}

static void add_row(struct document_table *table, const struct leak_group *group)
{
    struct document *row = table_add_row(table);
    AUTO_FREE char *origin = describe_origin(group);
    document_add(row, "bytes", "bytes", value_bytes(group->bytes));
    document_add(row, "objects", "objects", value_count(group->objects));
    /* An object of no known type is already named by its size. */
    document_add(row, "size", "each", value_shown_if(group->evidence, value_bytes(group->size)));
    document_add(row, "type", "type", value_long_name(group->type, evidence_mark(group->evidence)));
    document_add(row, "evidence", NULL, value_text(evidence_name(group->evidence)));
    document_add(row, "direct", "lost", directness(group));
    document_add(row, "cycles", NULL, value_count(group->cycles));
    document_add(row, "indirect_bytes", "holding",
                 value_shown_if(group->indirect_bytes, value_bytes(group->indirect_bytes)));
    document_add(row, NULL, "example", value_address(group->examples.addresses[0]));
    document_add(row, "stack", "allocated in, innermost first",
                 value_shown_as(value_names(&group->stack), "%s", origin));
    document_add(row, "likely_site", NULL, value_name(group->likely_site));
    examples_add_to_row(row, &group->examples);
}

static void add_groups(struct document *document, const char *key, const char *title,
                       const leak_group_vec *groups, const struct view *view)
{
    struct document_table *table = document_add_table(document, key, title);
    struct document_table *contents = document_add_sections(document, NULL);
    size_t rows = table_limit(table, groups->len, view->top);
    for (size_t i = 0; i < rows; i++) {
        add_row(table, &groups->at[i]);
        examples_add_contents(contents, groups->at[i].type, &groups->at[i].examples);
    }
}

/* Returns a new string. */
static char *describe_total(const struct leak_set *set, uint64_t live_bytes)
{
    return text_format("%s in %s object%s (%.2f%%)", human_bytes((double)set->bytes).text,
                       human_count((double)set->objects).text, plural(set->objects),
                       100.0 * (double)set->bytes / (double)MAX(live_bytes, 1));
}

static void add_lost_totals(struct document *document, const struct leaks *leaks)
{
    const struct leak_set *lost = &leaks->lost;
    AUTO_FREE char *total = describe_total(lost, leaks->live_bytes);
    document_add(document, "leaked_objects", NULL, value_count(lost->objects));
    document_add(document, "leaked_bytes", NULL, value_bytes(lost->bytes));
    document_add(document, "direct_objects", NULL, value_count(lost->direct_objects));
    document_add(document, "direct_bytes", NULL, value_bytes(lost->direct_bytes));
    if (lost->objects)
        document_add_fact(document, "lost", "%s, of which %s in %s directly", total,
                          human_bytes((double)lost->direct_bytes).text,
                          human_count((double)lost->direct_objects).text);
    else
        document_add_fact(
            document, "lost",
            "nothing that can be shown; 'heapinspect holders' says what keeps the memory");
}

static void add_doubtful_totals(struct document *document, const struct leaks *leaks)
{
    const struct leak_set *doubtful = &leaks->doubtful;
    AUTO_FREE char *total = describe_total(doubtful, leaks->live_bytes);
    document_add(document, "doubtful_objects", NULL, value_count(doubtful->objects));
    document_add(document, "doubtful_bytes", NULL, value_bytes(doubtful->bytes));
    document_add(document, "doubt", NULL, value_if(doubtful->objects, value_text(leaks->doubt)));
    if (doubtful->objects)
        document_add_fact(document, "possibly lost", "%s; no pointer was found to them, but %s",
                          total, leaks->doubt);
}

void leaks_document(struct document *document, const struct leaks *leaks, const note_vec *notes,
                    const struct view *view)
{
    graph_add_totals(document, leaks->live_objects, leaks->live_bytes, &leaks->allocators);
    graph_add_first_facts(document, notes, NOTE_LEAKS, leaks->live_objects, leaks->live_bytes);
    add_lost_totals(document, leaks);
    add_doubtful_totals(document, leaks);
    graph_add_later_facts(document, notes, NOTE_LEAKS);
    document_add_notes(document, notes);
    add_groups(document, "groups", "", &leaks->lost.groups, view);
    add_groups(document, "doubtful_groups", "Possibly lost", &leaks->doubtful.groups, view);
}
