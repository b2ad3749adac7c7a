#include "report/census.h"

#include <math.h>

#include "base/text.h"
#include "output/table.h"

static const char *const area_labels[AREAS] = {[AREA_STACKS] = "thread stacks",
                                               [AREA_FILES] = "files",
                                               [AREA_ANONYMOUS] = "other anonymous memory"};

static void add_size(struct table *table, uint64_t bytes)
{
    table_add(table, "%s", human_bytes((double)bytes).text);
}

static void print_uses(const struct census *census, struct output_style style, FILE *out)
{
    CLEANUP(table_close) struct table table;
    table_open(&table, "lrn", "state|bytes|meaning");
    for (enum use use = 0; use < USES; use++) {
        if (!census->terms->names[use])
            continue;
        table_add(&table, "%s", census->terms->names[use]);
        add_size(&table, census->total.bytes[use]);
        table_add(&table, "%s", census->terms->meanings[use]);
    }
    AUTO_FREE char *title = text_format("%s's memory:\n", census->allocator);
    table_print_section(&table, title, 0, style, out);
}

static void add_area(struct table *table, const struct census *census, const char *label,
                     uint64_t mapped, uint64_t resident)
{
    table_add(table, "%s", label);
    add_size(table, mapped);
    table_add(table, "%s", census->knows_resident ? human_bytes((double)resident).text : "");
}

static void print_others(const struct census *census, struct output_style style, FILE *out)
{
    CLEANUP(table_close) struct table table;
    table_open(&table, "lrrp", "address|mapped|resident|mapping");
    vec_each (other, &census->others) {
        AUTO_FREE char *address = text_format("0x%llx", (unsigned long long)other->range.start);
        add_area(&table, census, address, other->range.end - other->range.start, other->resident);
        table_add(&table, "%s", other->name);
    }
    table_print_section(
        &table, "The largest other mappings (the kernel joins neighbours that are alike):\n", 0,
        style, out);
}

static void print_areas(const struct census *census, struct output_style style, FILE *out)
{
    CLEANUP(table_close) struct table table;
    uint64_t mapped = 0, resident = 0;
    table_open(&table, "lrr", "mappings|mapped|resident");
    for (const struct census *each = census; each && !each->is_unread; each = each->next)
        add_area(&table, census, each->allocator, each->mapped[AREA_HEAP],
                 each->resident[AREA_HEAP]);
    for (enum area area = 0; area < AREAS; area++) {
        if (area == AREA_ANONYMOUS)
            add_area(&table, census, area_labels[area], census_other_anonymous(census, false),
                     census_other_anonymous(census, true));
        else if (area != AREA_HEAP)
            add_area(&table, census, area_labels[area], census->mapped[area],
                     census->resident[area]);
        mapped += census->mapped[area];
        resident += census->resident[area];
    }
    add_area(&table, census, "all", mapped, resident);
    table_print_section(&table,
                        census->knows_resident
                            ? "The process:\n"
                            : "The process (a core does not say what was resident):\n",
                        0, style, out);
}

static void print_classes(const struct census *census, const struct view *view,
                          struct output_style style, FILE *out)
{
    CLEANUP(table_close) struct table table;
    size_t rows = view_rows(view, census->by_class.len);
    table_open(&table, "rrrrrrrn", "size|objects|bytes|cached|slabs|full|wasted|main type");
    for (size_t i = 0; i < rows; i++) {
        const struct census_cell *part = &census->by_class.at[i];
        const struct usage *usage = &part->usage;
        add_size(&table, part->size);
        table_add(&table, "%s", human_count((double)usage->live_objects).text);
        add_size(&table, usage->bytes[USE_LIVE]);
        add_size(&table, usage->bytes[USE_CACHED]);
        const char *none = census->terms->has_slabs ? "-" : "";
        table_add(&table, "%s", usage->slabs ? human_count((double)usage->slabs).text : none);
        if (usage->slabs)
            table_add(&table, "%u%%", usage_percent_full(usage, part->size));
        else
            table_add(&table, "%s", none);
        add_size(&table, usage->bytes[USE_SLAB_WASTE] + usage->bytes[USE_PADDING]);
        if (part->main_type)
            table_add(
                &table, "%.0f%% %s",
                fmin(100.0 * (double)part->main_type_objects / (double)MAX(usage->live_objects, 1),
                     100),
                part->main_type);
        else
            table_add(&table, "%s", "");
    }
    table_print_section(&table, "By size class:\n", census->by_class.len - rows, style, out);
}

static void print_arenas(const struct census *census, const struct view *view,
                         struct output_style style, FILE *out)
{
    CLEANUP(table_close) struct table table;
    size_t rows = view_rows(view, census->by_arena.len);
    table_open(&table, "rrrrrrr", "arena|allocated|active|dirty|muzzy|retained|metadata");
    for (size_t i = 0; i < rows; i++) {
        const struct usage *usage = &census->by_arena.at[i].usage;
        uint64_t sizes[] = {usage->allocated,           usage_active(usage),
                            usage->bytes[USE_DIRTY],    usage->bytes[USE_MUZZY],
                            usage->bytes[USE_RETAINED], usage->metadata};
        table_add(&table, "%u", census->by_arena.at[i].arena);
        for (size_t column = 0; column < COUNT_OF(sizes); column++)
            add_size(&table, sizes[column]);
    }
    AUTO_FREE char *title = text_format("By arena, as %s's statistics count:\n", census->allocator);
    table_print_section(&table, title, census->by_arena.len - rows, style, out);
}

static void print_arenas_of_chunks(const struct census *census, const struct view *view,
                                   struct output_style style, FILE *out)
{
    CLEANUP(table_close) struct table table;
    size_t rows = view_rows(view, census->by_arena.len);
    table_open(&table, "rrrrr", "arena|allocated|thread caches|free chunks|top");
    for (size_t i = 0; i < rows; i++) {
        static const enum use uses[] = {USE_LIVE, USE_CACHED, USE_SLAB_WASTE, USE_DIRTY};
        table_add(&table, "%u", census->by_arena.at[i].arena);
        for (size_t column = 0; column < COUNT_OF(uses); column++)
            add_size(&table, census->by_arena.at[i].usage.bytes[uses[column]]);
    }
    table_print_section(&table, "By arena, with the mapped objects in the first:\n",
                        census->by_arena.len - rows, style, out);
}

static void print_largest(const struct census *census, const struct view *view,
                          struct output_style style, FILE *out)
{
    CLEANUP(table_close) struct table table;
    table_open(&table, "lrlr", "address|size|kind|arena");
    for (size_t i = 0; i < view_rows(view, census->largest.len); i++) {
        const struct census_extent *extent = &census->largest.at[i];
        table_add(&table, "0x%llx", (unsigned long long)extent->address);
        add_size(&table, extent->size);
        table_add(&table, "%s", extent->kind);
        table_add(&table, "%u", extent->arena);
    }
    table_print_section(
        &table, census->terms->has_slabs ? "The largest extents:\n" : "The largest chunks:\n", 0,
        style, out);
}

void census_write_text(const struct census *census, const struct view *view,
                       struct output_style style, FILE *out)
{
    vec_each (sentence, &census->conclusions)
        paragraph_print(*sentence, 0, style, out);
    gap_print(style, out);
    facts_print(&census->notes, style, out);
    for (const struct census *each = census; each; each = each->next) {
        for (size_t i = 0; each != census && i < each->conclusions.len; i++) {
            AUTO_FREE char *sentence = text_format("%s%s%s", i ? "" : each->allocator,
                                                   i ? "" : ": ", each->conclusions.at[i]);
            if (!i)
                gap_print(style, out);
            paragraph_print(sentence, 0, style, out);
        }
        if (!each->is_unread)
            print_uses(each, style, out);
        if (each == census) {
            print_areas(census, style, out);
            print_others(census, style, out);
        }
        print_classes(each, view, style, out);
        (each->terms->has_slabs ? print_arenas : print_arenas_of_chunks)(each, view, style, out);
        print_largest(each, view, style, out);
    }
}
