#include "report/objects.h"

#include <math.h>

#include "output/summary.h"
#include "report/address.h"

enum { CALLERS_SHOWN = 4 };

static const struct sample *sample_of(const struct ages *ages, const struct aged_object *aged)
{
    return &ages->profile->samples.at[aged->object.record];
}

static void add_stack(struct document *document, struct ages *ages, const struct aged_object *aged)
{
    const struct profile *profile = ages->profile;
    const struct sample *sample = sample_of(ages, aged);
    struct document_table *table = document_add_table(document, NULL, "Allocated by");
    for (uint32_t i = 0; i < sample->depth; i++) {
        uint32_t index = profile_stack(profile, sample)[i];
        const struct location *location = &profile->locations.at[index];
        for (uint32_t line = 0; line < MAX(location->line_count, 1); line++) {
            struct document *row = table_add_row(table);
            const char *name = names_text(&ages->names, names_at(&ages->names, index, line));
            document_add(row, NULL, "function", value_name(name));
            document_add(row, NULL, "file", summary_source_line(profile, location, line));
        }
    }
}

static void add_sites(struct document *document, const struct ages *ages, const struct view *view,
                      bool is_shown)
{
    struct document_table *table = document_add_table(
        document, "sites",
        is_shown ? "Age by site; objects and bytes are estimated from the samples" : NULL);
    size_t rows = table_limit(table, ages->sites.len, view->top);
    for (size_t i = 0; i < rows; i++) {
        const struct site_ages *site = &ages->sites.at[i];
        struct document *row = table_add_row(table);
        document_add(row, "objects", "samples", value_count(site->objects));
        document_add(row, "bytes", NULL, value_bytes(site->bytes));
        document_add(row, "estimated_objects", "objects",
                     value_count((uint64_t)llround(site->estimate.objects)));
        document_add(row, "estimated_bytes", "bytes",
                     value_bytes((uint64_t)llround(site->estimate.bytes)));
        document_add(row, "youngest_seconds", "youngest", value_seconds(site->youngest));
        document_add(row, "median_seconds", "median", value_seconds(site->median));
        document_add(row, "oldest_seconds", "oldest", value_seconds(site->oldest));
        document_add(row, "leak_suspect", "",
                     value_shown_as(value_bool(site->is_suspect), "%s",
                                    site->is_suspect ? "leak suspect" : ""));
        document_add(row, "name", "site", value_name(names_text(&ages->names, site->name)));
    }
}

static void add_object(struct document *row, struct ages *ages, const struct aged_object *aged,
                       u32_vec *stack)
{
    const struct sample *sample = sample_of(ages, aged);
    const struct label *uid = profile_find_label(ages->profile, sample, LABEL_THREAD_UID);
    document_add(row, "address", "address", value_address(aged->object.address));
    document_add(row, "size", "size", value_count(aged->object.usable));
    document_add(row, "requested_size", "requested",
                 value_if(aged->object.requested, value_count(aged->object.requested)));
    document_add(row, "age_seconds", "age", value_seconds(aged->age));
    document_add(row, "thread", "thread", value_name(aged->thread));
    document_add(row, "thread_uid", NULL, value_integer(uid ? uid->number : 0));
    document_add(row, "site", NULL, value_name(names_text(&ages->names, aged->site)));
    names_of_stack(&ages->names, sample, (struct stack_start){0}, stack);
    document_add(row, "stack", NULL,
                 summary_stack(&ages->names, (struct stack){stack->at, stack->len}));
    names_of_stack(&ages->names, sample, wrappers_skip(&ages->wrappers, sample), stack);
    AUTO_FREE char *callers =
        names_join(&ages->names, (struct stack){stack->at, stack->len}, CALLERS_SHOWN);
    document_add(row, NULL, "stack, innermost first", value_name(callers));
}

void objects_document(struct document *document, struct ages *ages,
                      const struct address_answer *answer, const struct view *view)
{
    document_add(document, "period", NULL, value_integer(ages->profile->period));
    document_add_notes(document, &ages->profile->notes);
    if (answer)
        address_document(document, answer, ages->objects.len);
    else
        document_add_facts(document, &ages->profile->notes);
    add_sites(document, ages, view, !answer);

    AUTO_VEC u32_vec stack = {0};
    struct document_table *table =
        document_add_table(document, "objects", "Objects, largest first");
    size_t rows = table_limit(table, ages->objects.len, view->top);
    for (size_t i = 0; i < rows; i++)
        add_object(table_add_row(table), ages, &ages->objects.at[i], &stack);
    if (answer && ages->objects.len)
        add_stack(document, ages, ages->objects.at);
}
