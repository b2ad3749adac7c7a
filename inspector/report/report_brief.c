#include "report/report_brief.h"

#include "base/text.h"
#include "report/death_document.h"
#include "report/suspects_document.h"
#include "view/sites.h"

enum { ROWS = 3 };

static struct value share_of(uint64_t bytes, uint64_t all)
{
    return value_share((double)bytes / (double)MAX(all, 1));
}

static void add_sites(struct document *document, const struct profile *stacks,
                      const struct view *view)
{
    CLEANUP(sites_close) struct sites sites;
    sites_open(&sites, stacks, view);
    struct document_table *table = document_add_table(document, NULL, "Who allocated it");
    for (size_t i = 0; i < MIN(sites.list.len, ROWS) && sites.list.at[i].flat.value > 0; i++) {
        const struct site *site = &sites.list.at[i];
        struct document *row = table_add_row(table);
        AUTO_FREE char *label = site_label(site);
        document_add(row, NULL, "bytes", value_bytes((uint64_t)site->flat.value));
        document_add(row, NULL, "share",
                     share_of((uint64_t)site->flat.value, (uint64_t)sites.total.value));
        document_add(row, NULL, "samples", value_number(site->flat.samples));
        document_add(row, NULL, "site", value_name(label));
    }
}

static void add_holders(struct document *document, const struct holders *holders)
{
    struct document_table *table = document_add_table(document, NULL, "What holds it (holders)");
    size_t rows = 0;
    vec_each (holder, &holders->list) {
        if (holder->inner || rows == ROWS || (rows && holder->bytes < holders->live_bytes / 200))
            continue;
        rows++;
        struct document *row = table_add_row(table);
        document_add(row, NULL, "holds", value_bytes(holder->bytes));
        document_add(row, NULL, "retains", value_bytes(holder->released));
        document_add(row, NULL, "objects", value_count(holder->objects));
        document_add(row, NULL, "example", value_address(holder->example));
        document_add(row, NULL, "holder", value_name(holder->name));
    }
}

static void add_types(struct document *document, const struct type_groups *types)
{
    struct document_table *table = document_add_table(document, NULL, "What it is (types)");
    for (size_t i = 0; i < MIN(types->list.len, ROWS); i++) {
        const struct type_group *group = &types->list.at[i];
        if (i && group->bytes < types->live_bytes / 200)
            break;
        struct document *row = table_add_row(table);
        bool is_guess = 2 * group->of_evidence[EVIDENCE_LIKENESS] > group->objects;
        document_add(row, NULL, "bytes", value_bytes(group->bytes));
        document_add(row, NULL, "objects", value_count(group->objects));
        document_add(row, NULL, "example", value_address(group->examples.addresses[0]));
        document_add(row, NULL, "type or size",
                     value_long_name(group->name,
                                     evidence_mark(is_guess ? EVIDENCE_LIKENESS : EVIDENCE_NONE)));
    }
}

static void add_totals(struct document *document, const struct report_data *data)
{
    const struct leaks *leaks = &data->leaks;
    if (data->has_graph) {
        document_add_fact(
            document, "in use", "%s in %s object%s", human_bytes((double)leaks->live_bytes).text,
            human_count((double)leaks->live_objects).text, plural(leaks->live_objects));
        AUTO_FREE char *lost =
            leaks->lost.objects
                ? text_format("%s in %s object%s", human_bytes((double)leaks->lost.bytes).text,
                              human_count((double)leaks->lost.objects).text,
                              plural(leaks->lost.objects))
                : text_copy("nothing that can be shown");
        if (leaks->doubtful.objects)
            text_append(&lost, "; ", "%s possibly",
                        human_bytes((double)leaks->doubtful.bytes).text);
        document_add_fact(document, "lost", "%s", lost);
    }
    if (data->has_threads)
        document_add_fact(document, "threads", "%zu", data->threads.samples.len);
}

void report_brief_document(struct document *document, const struct report_data *data,
                           const struct view *view)
{
    document_add_findings(document, &data->findings, FINDINGS_AS_BULLETS);
    document_add_sentences(document, NULL, "What could not be learned", &data->unknowns);
    document_add_facts(document, &data->notes);
    add_totals(document, data);
    if (data->check.damage.len > 1)
        heap_check_add_tables(document, &data->check, false);
    const struct suspects *suspects = &data->suspects;
    if (suspects->list.len && suspects->list.at[0].bytes >= suspects->process_bytes / 10)
        suspects_add_paths(document, suspects, 1);
    if (data->has_stacks)
        add_sites(document, &data->stacks, view);
    if (data->has_graph) {
        add_holders(document, &data->holders);
        add_types(document, &data->types);
    }
    if (data->has_census)
        suspects_add_memory(document, suspects, ROWS + 1);
    document_add_paragraph(
        document,
        "For every table, with leaks, arenas and threads, add --top 20 or -o report.html.");
}
