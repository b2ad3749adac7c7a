#include "report/leaks.h"

#include "base/text.h"
#include "output/json_writer.h"
#include "output/table.h"
#include "report/graph_parts.h"

enum { CALLERS_SHOWN = 4 };

void leaks_add_caveats(note_vec *notes)
{
    notes_add(notes, NOTE_LEAKS,
              "caution: this is a lower bound, since a stale word can hide a leak; and a disguised "
              "pointer (packed, compressed or XORed) can fake one");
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

static void print_groups(const leak_group_vec *groups, const char *title, const struct view *view,
                         struct output_style style, FILE *out)
{
    CLEANUP(table_close) struct table table;
    size_t rows = view_rows(view, groups->len);
    table_open(&table, "rrrnlrln",
               "bytes|objects|each|type|lost|holding|example|allocated in, innermost first");
    for (size_t i = 0; i < rows; i++)
        add_row(&table, &groups->at[i]);
    table_print_section(&table, title, groups->len - rows, style, out);
    for (size_t i = 0; i < rows; i++)
        examples_print(groups->at[i].type, &groups->at[i].examples, style, out);
}

/* A new string. */
static char *describe_total(const struct leak_set *set, uint64_t live_bytes)
{
    return text_format("%s in %s object%s (%.2f%%)", human_bytes((double)set->bytes).text,
                       human_count((double)set->objects).text, plural(set->objects),
                       100.0 * (double)set->bytes / (double)MAX(live_bytes, 1));
}

void leaks_write_text(const struct leaks *leaks, const note_vec *notes, const struct view *view,
                      struct output_style style, FILE *out)
{
    CLEANUP(notes_free) note_vec facts = {0};
    AUTO_FREE char *lost = describe_total(&leaks->lost, leaks->live_bytes),
                   *doubtful = describe_total(&leaks->doubtful, leaks->live_bytes);
    facts_open(&facts, notes, NOTE_LEAKS, leaks->live_bytes, leaks->live_objects);
    if (leaks->lost.objects)
        notes_add(&facts, NOTE_DETAIL, "lost: %s, of which %s in %s directly", lost,
                  human_bytes((double)leaks->lost.direct_bytes).text,
                  human_count((double)leaks->lost.direct_objects).text);
    else
        notes_add(
            &facts, NOTE_DETAIL,
            "lost: nothing that can be shown; 'heapinspect holders' says what keeps the memory");
    if (leaks->doubtful.objects)
        notes_add(&facts, NOTE_DETAIL, "possibly lost: %s; no pointer was found to them, but %s",
                  doubtful, leaks->doubt);
    notes_copy(&facts, notes);
    facts_print(&facts, style, out);
    print_groups(&leaks->lost.groups, "", view, style, out);
    print_groups(&leaks->doubtful.groups, "Possibly lost:\n", view, style, out);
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

static void write_groups(struct json *json, const char *key, const leak_group_vec *groups,
                         const struct view *view)
{
    json_open(json, key, '[');
    for (size_t i = 0; i < view_rows(view, groups->len); i++)
        write_group(json, &groups->at[i]);
    json_close(json, ']');
}

void leaks_write_json(const struct leaks *leaks, const note_vec *notes, const struct view *view,
                      FILE *out)
{
    struct json json = {.out = out};
    json_open(&json, NULL, '{');
    json_integer(&json, "live_objects", (int64_t)leaks->live_objects);
    json_integer(&json, "live_bytes", (int64_t)leaks->live_bytes);
    json_integer(&json, "leaked_objects", (int64_t)leaks->lost.objects);
    json_integer(&json, "leaked_bytes", (int64_t)leaks->lost.bytes);
    json_integer(&json, "direct_objects", (int64_t)leaks->lost.direct_objects);
    json_integer(&json, "direct_bytes", (int64_t)leaks->lost.direct_bytes);
    json_integer(&json, "doubtful_objects", (int64_t)leaks->doubtful.objects);
    json_integer(&json, "doubtful_bytes", (int64_t)leaks->doubtful.bytes);
    json_string(&json, "doubt", leaks->doubtful.objects ? leaks->doubt : NULL);
    totals_write_json(&json, &leaks->allocators);
    json_notes(&json, notes);
    write_groups(&json, "groups", &leaks->lost.groups, view);
    write_groups(&json, "doubtful_groups", &leaks->doubtful.groups, view);
    json_close(&json, '}');
}
