#include "format/census.h"

#include <math.h>

#include "base/text.h"
#include "format/json_writer.h"
#include "format/table.h"

static const struct {
    const char *key, *label;
} areas[AREAS] = {
    [AREA_STACKS] = {"stacks", "thread stacks"},
    [AREA_FILES] = {"files", "files"},
    [AREA_ANONYMOUS] = {"anonymous", "other anonymous memory"},
};

static void add_size(struct table *table, uint64_t bytes)
{
    table_add(table, "%s", human_bytes((double)bytes).text);
}

static void print_uses(const struct census *census, size_t width, FILE *out)
{
    static const char *const meanings[USES] = {
        "live objects, the allocator's own among them",
        "freed, but kept for the thread",
        "free regions of slabs that are partly used",
        "around large and sampled objects",
        "freed pages that are still resident",
        "freed pages that the kernel may take",
        "address space only; not resident",
        "the allocator's bookkeeping",
    };
    CLEANUP(table_close) struct table table;
    table_open(&table, "lrn", "state|bytes|meaning");
    for (enum use use = 0; use < USES; use++) {
        table_add(&table, "%s", use_name(use));
        add_size(&table, census->total.bytes[use]);
        table_add(&table, "%s", meanings[use]);
    }
    AUTO_FREE char *title = text_format("%s's memory:\n", census->allocator);
    table_print_section(&table, title, 0, width, out);
}

static void print_areas(const struct census *census, size_t width, FILE *out)
{
    CLEANUP(table_close) struct table table;
    uint64_t mapped = 0, resident = 0;
    table_open(&table, "lrr", "mappings|mapped|resident");
    for (enum area area = 0; area <= AREAS; area++) {
        table_add(&table, "%s",
                  area == AREA_HEAP ? census->allocator
                  : area < AREAS    ? areas[area].label
                                    : "all");
        add_size(&table, area < AREAS ? census->mapped[area] : mapped);
        table_add(&table, "%s",
                  census->knows_resident
                      ? human_bytes((double)(area < AREAS ? census->resident[area] : resident)).text
                      : "");
        mapped += area < AREAS ? census->mapped[area] : 0;
        resident += area < AREAS ? census->resident[area] : 0;
    }
    table_print_section(&table,
                        census->knows_resident
                            ? "The process:\n"
                            : "The process (a core does not say what was resident):\n",
                        0, width, out);
}

static void print_classes(const struct census *census, const struct view *view, size_t width,
                          FILE *out)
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
        table_add(&table, "%s", usage->slabs ? human_count((double)usage->slabs).text : "-");
        if (usage->slabs)
            table_add(&table, "%.0f%%", 100 * usage_fullness(usage, part->size));
        else
            table_add(&table, "-");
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
    table_print_section(&table, "By size class:\n", census->by_class.len - rows, width, out);
}

static void print_arenas(const struct census *census, const struct view *view, size_t width,
                         FILE *out)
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
    table_print_section(&table, title, census->by_arena.len - rows, width, out);
}

static void print_largest(const struct census *census, const struct view *view, size_t width,
                          FILE *out)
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
    table_print_section(&table, "The largest extents:\n", 0, width, out);
}

void census_write_text(const struct census *census, const struct view *view, size_t width,
                       FILE *out)
{
    vec_each (sentence, &census->conclusions)
        paragraph_print(*sentence, 0, width, out);
    fputc('\n', out);
    facts_print(&census->notes, width, out);
    print_uses(census, width, out);
    print_areas(census, width, out);
    print_classes(census, view, width, out);
    print_arenas(census, view, width, out);
    print_largest(census, view, width, out);
}

static void write_usage(struct json *json, const struct usage *usage)
{
    static const char *const keys[] = {"live",  "thread_caches", "slab_waste", "padding",
                                       "dirty", "muzzy",         "retained"};
    json_integer(json, "allocated", (int64_t)usage->allocated);
    json_integer(json, "active", (int64_t)usage_active(usage));
    for (size_t use = 0; use < COUNT_OF(keys); use++)
        json_integer(json, keys[use], (int64_t)usage->bytes[use]);
    json_integer(json, "metadata", (int64_t)usage->metadata);
}

static void write_classes(struct json *json, const struct census *census)
{
    json_open(json, "size_classes", '[');
    vec_each (part, &census->by_class) {
        json_open(json, NULL, '{');
        json_integer(json, "size", (int64_t)part->size);
        json_integer(json, "objects", (int64_t)part->usage.live_objects);
        json_integer(json, "bytes", (int64_t)part->usage.bytes[USE_LIVE]);
        json_integer(json, "cached_objects", (int64_t)part->usage.cached_objects);
        json_integer(json, "slabs", (int64_t)part->usage.slabs);
        json_integer(json, "slab_waste", (int64_t)part->usage.bytes[USE_SLAB_WASTE]);
        json_number(json, "fullness",
                    part->usage.slabs ? usage_fullness(&part->usage, part->size) : NAN);
        json_string(json, "type", part->main_type);
        json_number(json, "type_objects", part->main_type ? (double)part->main_type_objects : NAN);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_areas(struct json *json, const struct census *census)
{
    double resident = 0;
    json_open(json, "mappings", '{');
    for (enum area area = 0; area < AREAS; area++) {
        json_open(json, area == AREA_HEAP ? census->allocator : areas[area].key, '{');
        json_integer(json, "mapped", (int64_t)census->mapped[area]);
        json_number(json, "resident",
                    census->knows_resident ? (double)census->resident[area] : NAN);
        json_close(json, '}');
        resident += (double)census->resident[area];
    }
    json_close(json, '}');
    json_number(json, "process_resident", census->knows_resident ? resident : NAN);
}

void census_write_json(const struct census *census, FILE *out)
{
    struct json json = {.out = out};
    json_open(&json, NULL, '{');
    write_usage(&json, &census->total);
    json_integer(&json, "extents", (int64_t)census->extents);
    json_open(&json, "conclusions", '[');
    vec_each (sentence, &census->conclusions)
        json_string(&json, NULL, *sentence);
    json_close(&json, ']');
    json_notes(&json, &census->notes);
    write_areas(&json, census);
    write_classes(&json, census);
    json_open(&json, "arenas", '[');
    vec_each (part, &census->by_arena) {
        json_open(&json, NULL, '{');
        json_integer(&json, "arena", part->arena);
        write_usage(&json, &part->usage);
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_open(&json, "largest_extents", '[');
    vec_each (extent, &census->largest) {
        json_open(&json, NULL, '{');
        json_address(&json, "address", extent->address);
        json_integer(&json, "size", (int64_t)extent->size);
        json_string(&json, "kind", extent->kind);
        json_integer(&json, "arena", extent->arena);
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_close(&json, '}');
}
