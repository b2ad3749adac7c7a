#include "report/info.h"

#include "output/json_writer.h"
#include "output/table.h"

static void write_layout(struct json *json, const struct heap_info *heap)
{
    json_open(json, "build", '{');
    vec_each (option, &heap->build)
        json_integer(json, option->name, (int64_t)option->value);
    json_close(json, '}');
    json_open(json, "offsets", '{');
    vec_each (offset, &heap->offsets)
        json_integer(json, offset->name, (int64_t)offset->value);
    json_close(json, '}');
    json_open(json, "roots", '{');
    vec_each (root, &heap->roots)
        json_address(json, root->name, root->value);
    json_close(json, '}');
}

static void write_heaps(struct json *json, const struct info *info, const char *allocator,
                        bool show_layout)
{
    AUTO_FREE char *key = text_format("%ss", allocator);
    json_open(json, key, '[');
    vec_each (heap, &info->heaps) {
        if (strcmp(heap->allocator, allocator) != 0)
            continue;
        json_open(json, NULL, '{');
        json_string(json, "module", heap->module);
        json_string(json, "version", *heap->version ? heap->version : NULL);
        json_string(json, "profiling", heap->profiling);
        json_string(json, "layout", heap->layout_is_from_dwarf ? "dwarf" : "known");
        json_string(json, "roots_by", heap->roots_by_name ? "name" : "shape");
        if (show_layout)
            write_layout(json, heap);
        json_close(json, '}');
    }
    json_close(json, ']');
}

void info_write_json(const struct info *info, const name_vec *allocators, bool show_layout,
                     FILE *out)
{
    struct json json = {.out = out};
    json_open(&json, NULL, '{');
    json_string(&json, "allocator", info->allocator);
    json_bool(&json, "has_profile", info->has_profile);
    json_string(&json, "problem", info->has_profile ? NULL : info->problem.message);
    json_notes(&json, &info->notes);
    vec_each (allocator, allocators)
        write_heaps(&json, info, *allocator, show_layout);
    json_open(&json, "modules", '[');
    vec_each (module, &info->modules) {
        json_open(&json, NULL, '{');
        json_string(&json, "path", module->path);
        json_string(&json, "build_id", *module->build_id ? module->build_id : NULL);
        json_string(&json, "symbols", module->symbols);
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_close(&json, '}');
}

void info_write_text(const struct info *info, bool show_layout, struct output_style style,
                     FILE *out)
{
    facts_print(&info->notes, style, out);
    vec_each (module, &info->modules) {
        CLEANUP(notes_free) note_vec lines = {0};
        notes_add(&lines, NOTE_DETAIL, "module: %s", module->path);
        notes_add(&lines, NOTE_DETAIL, "build id: %s",
                  *module->build_id ? module->build_id : "none");
        notes_add(&lines, NOTE_DETAIL, "symbols: %s", module->symbols);
        fputc('\n', out);
        facts_print(&lines, style, out);
    }
    for (size_t i = 0; show_layout && i < info->heaps.len; i++) {
        struct json json = {.out = out};
        fputc('\n', out);
        json_open(&json, NULL, '{');
        write_layout(&json, &info->heaps.at[i]);
        json_close(&json, '}');
    }
}
