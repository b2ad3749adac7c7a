#include "report/arenas_totals.h"

#include <math.h>

#include "base/sort.h"

static const char *const keys[TOTALS] = {"live",  "thread_caches", "slab_waste", "padding",
                                         "dirty", "muzzy",         "retained"};

/* Returns TOTALS for bookkeeping, which `metadata` counts. */
static enum total total_of(const struct census_state *state)
{
    switch (state->class) {
    case MEMORY_LIVE:
        return TOTAL_LIVE;
    case MEMORY_CACHED:
        return TOTAL_CACHED;
    case MEMORY_FREE:
        return state->is_active                         ? TOTAL_FRAGMENTS
               : !strcmp(state->key, keys[TOTAL_MUZZY]) ? TOTAL_MUZZY
                                                        : TOTAL_DIRTY;
    case MEMORY_OVERHEAD:
        return state->is_active ? TOTAL_PADDING : TOTALS;
    default:
        return TOTAL_RETAINED;
    }
}

static void accumulate(struct process_usage *sum, const struct census_terms *terms,
                       const struct usage *usage)
{
    for (size_t i = 0; i < census_state_count(terms); i++)
        if (total_of(&terms->states[i]) != TOTALS)
            sum->bytes[total_of(&terms->states[i])] += usage->bytes[i];
    sum->allocated += usage->allocated;
    sum->active += usage_active(terms, usage);
    sum->metadata += usage->metadata;
    sum->live_objects += usage->live_objects;
    sum->cached_objects += usage->cached_objects;
    sum->slabs += usage->slabs;
    sum->slots += usage->slots;
}

struct process_usage process_usage_of(const struct census_terms *terms, const struct usage *usage)
{
    struct process_usage sum = {0};
    accumulate(&sum, terms, usage);
    return sum;
}

static void add_figures(struct document *document, struct process_usage usage, bool is_known)
{
    document_add(document, "allocated", NULL, value_if(is_known, value_bytes(usage.allocated)));
    document_add(document, "active", NULL, value_if(is_known, value_bytes(usage.active)));
    for (enum total total = 0; total < TOTALS; total++)
        document_add(document, keys[total], NULL,
                     value_if(is_known, value_bytes(usage.bytes[total])));
    document_add(document, "metadata", NULL, value_if(is_known, value_bytes(usage.metadata)));
    document_add(document, "live_objects", NULL,
                 value_if(is_known, value_count(usage.live_objects)));
}

void arenas_add_class(struct document_table *table, const struct census_cell *class,
                      struct process_usage usage)
{
    struct document *row = table_add_row(table);
    const struct usage *of_slabs = &class->usage;
    document_add(row, "size", "size", value_bytes(class->size));
    document_add(row, "objects", "objects", value_count(usage.live_objects));
    document_add(row, "bytes", "bytes", value_bytes(usage.bytes[TOTAL_LIVE]));
    document_add(row, "cached_objects", NULL, value_count(usage.cached_objects));
    document_add(row, NULL, "cached", value_bytes(usage.bytes[TOTAL_CACHED]));
    document_add(row, "slabs", "slabs", value_shown_if(usage.slabs, value_count(usage.slabs)));
    document_add(row, "slab_waste", NULL, value_bytes(usage.bytes[TOTAL_FRAGMENTS]));
    struct value fullness = value_if(of_slabs->slabs, value_share(usage_fullness(of_slabs)));
    document_add(row, "fullness", "full",
                 of_slabs->slabs ? value_shown_as(fullness, "%u%%", usage_percent_full(of_slabs))
                                 : fullness);
    document_add(row, NULL, "wasted",
                 value_bytes(usage.bytes[TOTAL_FRAGMENTS] + usage.bytes[TOTAL_PADDING]));
    struct value type = value_name(class->main_type);
    double share = (double)class->main_type_objects / (double)MAX(of_slabs->live_objects, 1);
    document_add(row, "type", "main type",
                 class->main_type
                     ? value_shown_as(type, "%.0f%% %s", 100 * fmin(share, 1), class->main_type)
                     : type);
    document_add(row, "type_objects", NULL,
                 value_if(class->main_type, value_count(class->main_type_objects)));
}

void arenas_add_extent(struct document_table *table, const struct census_extent *extent)
{
    struct document *row = table_add_row(table);
    document_add(row, "address", "address", value_address(extent->address));
    document_add(row, "size", "size", value_bytes(extent->size));
    document_add(row, "kind", "kind", value_text(extent->kind));
    document_add(row, "arena", "arena", value_integer(extent->arena));
}

/* One size in all heaps. Its fullness and its type are those of the heap with the most of it. */
struct merged_class {
    const struct census_cell *main;
    struct process_usage usage;
};

static int by_active_bytes(const void *left, const void *right)
{
    const struct merged_class *a = left, *b = right;
    return a->usage.active != b->usage.active ? COMPARE(b->usage.active, a->usage.active)
                                              : COMPARE(a->main->size, b->main->size);
}

static void add_classes(struct document *document, const census_vec *heaps)
{
    AUTO_VEC VEC(struct merged_class) classes = {0};
    CLEANUP(map_free) struct map of_size = {0};
    vec_each (heap, heaps) {
        for (size_t i = 0; heap->parent == NONE && i < heap->by_class.len; i++) {
            const struct census_cell *cell = &heap->by_class.at[i];
            uint32_t *index = map_at(&of_size, cell->size);
            if (*index == NONE) {
                *index = (uint32_t)classes.len;
                vec_push(&classes, {.main = cell});
            }
            struct merged_class *class = &vec_at(&classes, *index);
            if (cell->usage.live_objects > class->main->usage.live_objects)
                class->main = cell;
            accumulate(&class->usage, heap->terms, &cell->usage);
        }
    }
    vec_sort(&classes, by_active_bytes);
    struct document_table *table = document_add_table(document, "size_classes", NULL);
    vec_each (class, &classes)
        arenas_add_class(table, class->main, class->usage);
}

static int by_size(const void *left, const void *right)
{
    const struct census_extent *a = left, *b = right;
    return a->size != b->size ? COMPARE(b->size, a->size) : COMPARE(a->address, b->address);
}

static void add_arenas_and_extents(struct document *document, const struct memory_summary *summary)
{
    struct document_table *arenas = document_add_table(document, "arenas", NULL);
    AUTO_VEC VEC(struct census_extent) largest = {0};
    uint64_t extents = 0;
    size_t most = 0;
    for (size_t i = 0; i < summary->heaps.len; i++) {
        const struct census *heap = &summary->heaps.at[i];
        if (heap->parent != NONE)
            continue;
        AUTO_FREE char *name = memory_summary_heap_name(summary, i);
        vec_each (part, &heap->by_arena) {
            struct document *row = table_add_row(arenas);
            document_add(row, "heap", NULL, value_text(name));
            document_add(row, "arena", NULL, value_integer(part->arena));
            add_figures(row, process_usage_of(heap->terms, &part->usage), true);
        }
        vec_append(&largest, heap->largest.at, heap->largest.len);
        most = MAX(most, heap->largest.len);
        extents += heap->extents;
    }
    document_add(document, "extents", NULL, value_count(extents));
    vec_sort(&largest, by_size);
    struct document_table *table = document_add_table(document, "largest_extents", NULL);
    for (size_t i = 0; i < most; i++)
        arenas_add_extent(table, &vec_at(&largest, i));
}

void arenas_add_totals(struct document *document, const struct memory_summary *summary)
{
    const census_vec *heaps = &summary->heaps;
    struct process_usage sum = {0};
    for (size_t i = 0; i < heaps->len; i++) {
        struct usage own = memory_summary_own_usage(summary, i);
        accumulate(&sum, heaps->at[i].terms, &own);
    }
    document_add(document, "allocator", NULL,
                 value_text(heaps->len ? heaps->at[0].allocator : summary->unread_allocator));
    add_figures(document, sum, heaps->len);
    struct document *statistics = document_add_record(document, "statistics");
    for (size_t i = 0; heaps->len && i < heaps->at[0].statistics.len; i++) {
        struct statistic statistic = heaps->at[0].statistics.at[i];
        document_add(statistics, statistic.name, NULL, value_count(statistic.value));
    }
    add_classes(document, heaps);
    add_arenas_and_extents(document, summary);
}
