#include "format/leaks.h"

#include "base/text.h"
#include "format/graph_parts.h"
#include "format/json_writer.h"
#include "format/table.h"

enum { CALLERS_SHOWN = 4 };

void leaks_add_caveats(const struct leaks *leaks, note_vec *notes)
{
    if (leaks->doubtful_objects)
        notes_add(notes, NOTE_LEAKS,
                  "vectors: %s of the lost objects (%s) can be reached only through what looks "
                  "like the end or the spare room of a vector",
                  human_count((double)leaks->doubtful_objects).text,
                  human_bytes((double)leaks->doubtful_bytes).text);
    notes_add(notes, NOTE_LEAKS,
              "caution: this is a lower bound, since a stale word can hide a leak; and a disguised "
              "pointer (packed, compressed, XORed, or kept only by the kernel) can fake one");
}

/* A new string. */
static char *describe_origin(const struct leak_group *group)
{
    if (group->likely_site)
        return text_format("(likely %s)", group->likely_site);
    char *joined = text_copy("");
    for (size_t i = group->site; i < MIN(group->stack.len, group->site + CALLERS_SHOWN); i++)
        text_append(&joined, " < ", "%s", group->stack.at[i]);
    return joined;
}

static void add_row(struct table *table, const struct leak_group *group)
{
    AUTO_FREE char *origin = describe_origin(group);
    table_add(table, "%s", human_bytes((double)group->bytes).text);
    table_add(table, "%s", human_count((double)group->objects).text);
    table_add(table, "%s", group->evidence ? human_bytes((double)group->size).text : "");
    table_add_name(table, group->type, evidence_mark(group->evidence));
    table_add(table, "%s",
              !group->is_direct                    ? "indirect"
              : 2 * group->cycles > group->objects ? "direct, in cycles"
                                                   : "direct");
    table_add(table, "%s",
              group->indirect_bytes ? human_bytes((double)group->indirect_bytes).text : "");
    table_add(table, "0x%llx", (unsigned long long)group->examples.addresses[0]);
    table_add(table, "%s", origin);
}

void leaks_write_text(const struct leaks *leaks, const note_vec *notes, const struct view *view,
                      struct medium medium, FILE *out)
{
    CLEANUP(notes_free) note_vec facts = {0};
    facts_open(&facts, notes, NOTE_LEAKS, leaks->live_bytes, leaks->live_objects);
    if (leaks->objects)
        notes_add(&facts, NOTE_DETAIL,
                  "lost: %s in %s object%s (%.2f%%), of which %s in %s directly",
                  human_bytes((double)leaks->bytes).text, human_count((double)leaks->objects).text,
                  plural(leaks->objects), 100.0 * (double)leaks->bytes / (double)leaks->live_bytes,
                  human_bytes((double)leaks->direct_bytes).text,
                  human_count((double)leaks->direct_objects).text);
    else
        notes_add(
            &facts, NOTE_DETAIL,
            "lost: nothing that can be shown; 'heapinspect holders' says what keeps the memory");
    notes_copy(&facts, notes);
    facts_print(&facts, medium, out);

    CLEANUP(table_close) struct table table;
    size_t rows = view_rows(view, leaks->groups.len);
    table_open(&table, "rrrnlrln",
               "bytes|objects|each|type|lost|holding|example|allocated in, innermost first");
    for (size_t i = 0; i < rows; i++)
        add_row(&table, &leaks->groups.at[i]);
    table_print_section(&table, "", leaks->groups.len - rows, medium, out);
    for (size_t i = 0; i < rows; i++)
        examples_print(leaks->groups.at[i].type, &leaks->groups.at[i].examples, medium, out);
}

static void write_group(struct json *json, const struct leak_group *group)
{
    json_open(json, NULL, '{');
    json_integer(json, "objects", (int64_t)group->objects);
    json_integer(json, "bytes", (int64_t)group->bytes);
    json_bool(json, "direct", group->is_direct);
    json_string(json, "type", group->type);
    json_string(json, "evidence", evidence_name(group->evidence));
    json_integer(json, "size", (int64_t)group->size);
    json_integer(json, "cycles", (int64_t)group->cycles);
    json_integer(json, "indirect_bytes", (int64_t)group->indirect_bytes);
    json_names(json, "stack", &group->stack);
    json_string(json, "likely_site", group->likely_site);
    examples_write_json(json, &group->examples);
    json_close(json, '}');
}

void leaks_write_json(const struct leaks *leaks, const note_vec *notes, const struct view *view,
                      FILE *out)
{
    struct json json = {.out = out};
    json_open(&json, NULL, '{');
    json_integer(&json, "live_objects", (int64_t)leaks->live_objects);
    json_integer(&json, "live_bytes", (int64_t)leaks->live_bytes);
    json_integer(&json, "leaked_objects", (int64_t)leaks->objects);
    json_integer(&json, "leaked_bytes", (int64_t)leaks->bytes);
    json_integer(&json, "direct_objects", (int64_t)leaks->direct_objects);
    json_integer(&json, "direct_bytes", (int64_t)leaks->direct_bytes);
    json_integer(&json, "doubtful_objects", (int64_t)leaks->doubtful_objects);
    totals_write_json(&json, &leaks->allocators);
    json_notes(&json, notes);
    json_open(&json, "groups", '[');
    for (size_t i = 0; i < view_rows(view, leaks->groups.len); i++)
        write_group(&json, &leaks->groups.at[i]);
    json_close(&json, ']');
    json_close(&json, '}');
}
