#include <math.h>

#include "output/json_writer.h"
#include "report/census.h"

static const char *const area_keys[AREAS] = {
    [AREA_STACKS] = "stacks", [AREA_FILES] = "files", [AREA_ANONYMOUS] = "anonymous"};

static void write_figure(struct json *json, const char *key, uint64_t value, bool is_known)
{
    if (is_known)
        json_integer(json, key, (int64_t)value);
    else
        json_string(json, key, NULL);
}

static void write_usage(struct json *json, const struct census *census, const struct usage *usage)
{
    static const char *const keys[] = {"live",  "thread_caches", "slab_waste", "padding",
                                       "dirty", "muzzy",         "retained"};
    bool is_known = !census->is_unread;
    write_figure(json, "allocated", usage->allocated, is_known);
    write_figure(json, "active", usage_active(usage), is_known);
    for (size_t use = 0; use < COUNT_OF(keys); use++)
        write_figure(json, keys[use], usage->bytes[use], is_known);
    write_figure(json, "metadata", usage->metadata, is_known);
    write_figure(json, "live_objects", usage->live_objects, is_known);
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
    for (enum area area = census->is_unread ? AREA_HEAP + 1 : AREA_HEAP; area < AREAS; area++) {
        json_open(json, area == AREA_HEAP ? census->allocator : area_keys[area], '{');
        json_integer(json, "mapped", (int64_t)census->mapped[area]);
        json_number(json, "resident",
                    census->knows_resident ? (double)census->resident[area] : NAN);
        json_close(json, '}');
        resident += (double)census->resident[area];
    }
    json_close(json, '}');
    json_number(json, "process_resident", census->knows_resident ? resident : NAN);
}

static void write_other_mappings(struct json *json, const struct census *census)
{
    json_open(json, "other_mappings", '[');
    vec_each (other, &census->others) {
        json_open(json, NULL, '{');
        json_address(json, "address", other->range.start);
        json_integer(json, "size", (int64_t)(other->range.end - other->range.start));
        write_figure(json, "resident", other->resident, census->knows_resident);
        json_string(json, "name", other->name);
        json_close(json, '}');
    }
    json_close(json, ']');
}

/* All that is said of one allocator. */
static void write_heap(struct json *json, const struct census *census)
{
    json_string(json, "allocator", census->allocator);
    write_usage(json, census, &census->total);
    json_integer(json, "extents", (int64_t)census->extents);
    json_open(json, "conclusions", '[');
    vec_each (sentence, &census->conclusions)
        json_string(json, NULL, *sentence);
    json_close(json, ']');
    json_notes(json, &census->notes);
    json_open(json, "statistics", '{');
    vec_each (statistic, &census->statistics)
        json_integer(json, statistic->name, (int64_t)statistic->value);
    json_close(json, '}');
    write_classes(json, census);
    json_open(json, "arenas", '[');
    vec_each (part, &census->by_arena) {
        json_open(json, NULL, '{');
        json_integer(json, "arena", part->arena);
        write_usage(json, census, &part->usage);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_open(json, "largest_extents", '[');
    vec_each (extent, &census->largest) {
        json_open(json, NULL, '{');
        json_address(json, "address", extent->address);
        json_integer(json, "size", (int64_t)extent->size);
        json_string(json, "kind", extent->kind);
        json_integer(json, "arena", extent->arena);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_other_allocators(struct json *json, const struct census *census)
{
    json_open(json, "other_allocators", '[');
    for (const struct census *other = census->next; other; other = other->next) {
        json_open(json, NULL, '{');
        write_heap(json, other);
        json_integer(json, "mapped", (int64_t)other->mapped[AREA_HEAP]);
        write_figure(json, "resident", other->resident[AREA_HEAP], other->knows_resident);
        json_close(json, '}');
    }
    json_close(json, ']');
}

void census_write_json(const struct census *census, FILE *out)
{
    struct json json = {.out = out};
    json_open(&json, NULL, '{');
    write_heap(&json, census);
    write_areas(&json, census);
    write_other_mappings(&json, census);
    write_other_allocators(&json, census);
    json_close(&json, '}');
}
