#include "report/arenas.h"

#include <math.h>

#include "base/text.h"
#include "report/arenas_totals.h"
#include "report/pools.h"

static const struct {
    const char *key, *label;
} areas[AREAS] = {[AREA_STACKS] = {"stacks", "thread stacks"},
                  [AREA_FILES] = {"files", "files"},
                  [AREA_ANONYMOUS] = {"anonymous", "other anonymous memory"}};

static void add_footprint(struct document *document, const struct memory_summary *summary,
                          struct footprint footprint, bool is_shown)
{
    document_add(document, "mapped", is_shown ? "mapped" : NULL, value_bytes(footprint.mapped));
    document_add(document, "resident", is_shown ? "resident" : NULL,
                 value_if(summary->knows_resident, value_bytes(footprint.resident)));
}

static void add_footprint_row(struct document_table *table, const struct memory_summary *summary,
                              const char *label, struct footprint footprint, struct footprint *sum)
{
    struct document *row = table_add_row(table);
    document_add(row, NULL, "mappings", value_text(label));
    add_footprint(row, summary, footprint, true);
    sum->mapped += footprint.mapped;
    sum->resident += footprint.resident;
}

/* Scripts get one record for each allocator, with all its heaps, and one for each area. */
static void add_mapping_records(struct document *document, const struct memory_summary *summary)
{
    struct document *mappings = document_add_record(document, "mappings");
    const census_vec *heaps = &summary->heaps;
    for (size_t first = 0, end; first < heaps->len; first = end) {
        struct footprint sum = {0};
        for (end = first; end < heaps->len && heaps->at[end].terms == heaps->at[first].terms;
             end++) {
            sum.mapped += vec_at(&summary->of_heaps, end).mapped;
            sum.resident += vec_at(&summary->of_heaps, end).resident;
        }
        add_footprint(document_add_record(mappings, heaps->at[first].allocator), summary, sum,
                      false);
    }
    for (enum area area = 0; area < AREAS; area++)
        add_footprint(document_add_record(mappings, areas[area].key), summary,
                      summary->of_areas[area], false);
}

static void add_process(struct document *document, const struct memory_summary *summary)
{
    struct document_table *table = document_add_table(
        document, NULL,
        summary->knows_resident ? "The process"
                                : "The process (a core does not say what was resident)");
    struct footprint sum = {0};
    for (size_t i = 0; i < summary->heaps.len; i++) {
        AUTO_FREE char *name = memory_summary_heap_name(summary, i);
        if (summary->heaps.at[i].parent == NONE)
            add_footprint_row(table, summary, name, vec_at(&summary->of_heaps, i), &sum);
    }
    for (enum area area = 0; area < AREAS; area++)
        add_footprint_row(table, summary, areas[area].label, summary->of_areas[area], &sum);
    add_footprint_row(table, summary, "all", sum, &(struct footprint){0});
    add_mapping_records(document, summary);
    document_add(document, "process_resident", NULL,
                 value_if(summary->knows_resident, value_bytes(sum.resident)));

    table = document_add_table(
        document, "other_mappings",
        "The largest other mappings (the kernel joins neighbours that are alike)");
    vec_each (other, &summary->others) {
        struct document *row = table_add_row(table);
        document_add(row, "address", "address", value_address(other->range.start));
        document_add(row, "size", "mapped", value_bytes(other->range.end - other->range.start));
        document_add(row, "resident", "resident",
                     value_if(summary->knows_resident, value_bytes(other->resident)));
        document_add(row, "name", "mapping", value_path(other->name));
    }
}

static void add_states(struct document *document, const struct census *heap, const char *title)
{
    struct document_table *table = document_add_table(document, "states", title);
    for (size_t i = 0; i < census_state_count(heap->terms); i++) {
        const struct census_state *state = &heap->terms->states[i];
        struct document *row = table_add_row(table);
        document_add(row, "key", NULL, value_text(state->key));
        document_add(row, "name", "state", value_text(state->name));
        document_add(row, "bytes", "bytes", value_bytes(heap->total.bytes[i]));
        document_add(row, "meaning", "meaning", value_name(state->meaning));
    }
}

/* Adds each state under its own key. People see the states of a row, but not the bookkeeping. */
static void add_usage(struct document *document, const struct census_terms *terms,
                      const struct usage *usage, bool is_row)
{
    document_add(document, "allocated", NULL, value_bytes(usage->allocated));
    document_add(document, "active", NULL, value_bytes(usage_active(terms, usage)));
    for (size_t i = 0; i < census_state_count(terms); i++) {
        const struct census_state *state = &terms->states[i];
        document_add(document, state->key,
                     is_row && state->class != MEMORY_OVERHEAD ? state->name : NULL,
                     value_bytes(usage->bytes[i]));
    }
    document_add(document, "metadata", NULL, value_bytes(usage->metadata));
    document_add(document, "live_objects", NULL, value_count(usage->live_objects));
}

static void add_arenas(struct document *document, const struct census *heap,
                       const struct view *view)
{
    struct document_table *table = document_add_table(document, "arenas", "By arena");
    table_limit_for_people(table, view->top);
    vec_each (part, &heap->by_arena) {
        struct document *row = table_add_row(table);
        document_add(row, "arena", "arena", value_integer(part->arena));
        add_usage(row, heap->terms, &part->usage, true);
    }
}

static void add_heap(struct document *document, const struct memory_summary *summary, size_t index,
                     const struct view *view)
{
    const struct census *heap = &summary->heaps.at[index];
    AUTO_FREE char *name = memory_summary_heap_name(summary, index);
    AUTO_FREE char *parent =
        heap->parent == NONE ? NULL : memory_summary_heap_name(summary, heap->parent);
    document_add(document, "name", NULL, value_text(name));
    document_add(document, "allocator", NULL, value_text(heap->allocator));
    document_add(document, "module", NULL, value_path(heap->module));
    document_add(document, "parent", NULL, value_text(parent));
    add_usage(document, heap->terms, &heap->total, false);
    add_footprint(document, summary, vec_at(&summary->of_heaps, index), false);
    document_add(document, "extents", NULL, value_count(heap->extents));
    struct document *statistics = document_add_record(document, "statistics");
    vec_each (statistic, &heap->statistics)
        document_add(statistics, statistic->name, NULL, value_count(statistic->value));

    AUTO_FREE char *title =
        parent ? text_format("%s's memory, inside live objects of %s", name, parent)
               : text_format("%s's memory", name);
    add_states(document, heap, title);
    pools_add_table(document, heap, view->top);
    struct document_table *classes = document_add_table(document, "size_classes", "By size class");
    table_limit_for_people(classes, view->top);
    vec_each (part, &heap->by_class)
        arenas_add_class(classes, part, process_usage_of(heap->terms, &part->usage));
    add_arenas(document, heap, view);
    AUTO_FREE char *largest = text_format("The largest %s", heap->terms->runs);
    struct document_table *extents = document_add_table(document, "largest_extents", largest);
    table_limit_for_people(extents, view->top);
    vec_each (extent, &heap->largest)
        arenas_add_extent(extents, extent);
}

void arenas_document(struct document *document, const struct memory_summary *summary,
                     const struct view *view)
{
    document_add_findings(document, &summary->findings, FINDINGS_AS_PARAGRAPHS);
    document_add_notes(document, &summary->notes);
    document_add_facts(document, &summary->notes);
    arenas_add_totals(document_only_for(document, READERS_OF_JSON), summary);
    add_process(document, summary);
    struct document_table *heaps = document_add_sections(document, "heaps");
    for (size_t i = 0; i < summary->heaps.len; i++)
        add_heap(table_add_row(heaps), summary, i, view);
}

static void add_process_bar(struct document *document, const struct memory_summary *summary)
{
    bool is_known = summary->knows_resident;
    CLEANUP(intern_free) struct intern names = {0};
    AUTO_VEC VEC(struct bar_part) parts = {0};
    for (size_t i = 0; i < summary->heaps.len; i++) {
        const struct census *heap = &summary->heaps.at[i];
        if (heap->parent == NONE)
            vec_push(&parts, {intern_take(&names, memory_summary_heap_name(summary, i)),
                              is_known ? vec_at(&summary->of_heaps, i).resident
                                       : usage_backed(heap->terms, &heap->total)});
    }
    static const enum area order[] = {AREA_ANONYMOUS, AREA_STACKS, AREA_FILES};
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        struct footprint footprint = summary->of_areas[order[i]];
        vec_push(&parts,
                 {areas[order[i]].label, is_known ? footprint.resident : footprint.written});
    }
    document_add_bar(
        document,
        is_known ? "Resident memory"
                 : "Heaps, stacks and other written memory (a core does not say what was resident)",
        "arenas", parts.at, parts.len);
}

void arenas_add_bars(struct document *document, const struct memory_summary *summary)
{
    add_process_bar(document, summary);
    for (size_t i = 0; i < summary->heaps.len; i++) {
        const struct census *heap = &summary->heaps.at[i];
        struct bar_part parts[MAX_STATES];
        size_t count = 0;
        for (size_t state = 0; state < census_state_count(heap->terms); state++)
            if (heap->terms->states[state].class != MEMORY_UNBACKED)
                parts[count++] =
                    (struct bar_part){heap->terms->states[state].name, heap->total.bytes[state]};
        AUTO_FREE char *name = memory_summary_heap_name(summary, i);
        AUTO_FREE char *title = text_format("%s's memory, touched or not", name);
        document_add_bar(document, title, "arenas", parts, count);
    }
}
