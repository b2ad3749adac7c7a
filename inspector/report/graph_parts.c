#include "report/graph_parts.h"

#include "base/text.h"

void graph_add_totals(struct document *document, uint64_t objects, uint64_t bytes,
                      const struct allocator_totals *allocators)
{
    document_add(document, "live_objects", NULL, value_count(objects));
    document_add(document, "live_bytes", NULL, value_bytes(bytes));
    struct document_table *table = document_add_table(document, "allocators", NULL);
    vec_each (total, allocators) {
        struct document *row = table_add_row(table);
        document_add(row, "name", NULL, value_text(total->name));
        document_add(row, "live_objects", NULL, value_count(total->objects));
        document_add(row, "live_bytes", NULL, value_bytes(total->bytes));
        document_add(row, "leaked_objects", NULL, value_count(total->lost_objects));
        document_add(row, "leaked_bytes", NULL, value_bytes(total->lost_bytes));
    }
}

void graph_add_first_facts(struct document *document, const note_vec *notes, enum note_code later,
                           uint64_t objects, uint64_t bytes)
{
    vec_each (note, notes)
        if (note->code != later)
            document_add_note_as_fact(document, note);
    document_add_fact(document, "in use", "%s in %s object%s", human_bytes((double)bytes).text,
                      human_count((double)objects).text, plural(objects));
}

void graph_add_later_facts(struct document *document, const note_vec *notes, enum note_code later)
{
    vec_each (note, notes)
        if (note->code == later)
            document_add_note_as_fact(document, note);
}

void examples_add_to_row(struct document *row, const struct examples *examples)
{
    struct value addresses = value_list();
    for (size_t i = 0; i < examples->count; i++)
        value_append(&addresses, value_address(examples->addresses[i]));
    document_add(row, "examples", NULL, addresses);
    if (!examples->contents[0])
        return;
    struct value contents = value_list();
    for (size_t i = 0; i < examples->count; i++)
        value_append(&contents, value_text(examples->contents[i]));
    document_add(row, "contents", NULL, contents);
}

void examples_add_contents(struct document_table *sections, const char *title,
                           const struct examples *examples)
{
    if (!examples->contents[0])
        return;
    struct document *section = table_add_row(sections);
    document_add_paragraph(section, "%s", title);
    for (size_t i = 0; i < examples->count; i++)
        document_add_item(section, "0x%llx: %s", (unsigned long long)examples->addresses[i],
                          examples->contents[i]);
}
