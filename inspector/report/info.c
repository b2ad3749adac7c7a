#include "report/info.h"

static void add_layout(struct document *document, const struct heap_info *heap)
{
    struct document *build = document_add_record(document, "build");
    vec_each (option, &heap->build)
        document_add(build, option->name, NULL, value_count(option->value));
    struct document *offsets = document_add_record(document, "offsets");
    vec_each (offset, &heap->offsets)
        document_add(offsets, offset->name, NULL, value_count(offset->value));
    struct document *roots = document_add_record(document, "roots");
    vec_each (root, &heap->roots)
        document_add(roots, root->name, NULL, value_address(root->value));
}

static void add_heaps(struct document *document, const struct info *info, bool shows_layout)
{
    struct document_table *table = document_add_table(document, "heaps", NULL);
    vec_each (heap, &info->heaps) {
        struct document *row = table_add_row(table);
        document_add(row, "allocator", NULL, value_text(heap->allocator));
        document_add(row, "module", NULL, value_path(heap->module));
        document_add(row, "version", NULL, value_text(*heap->version ? heap->version : NULL));
        document_add(row, "profiling", NULL, value_text(heap->profiling));
        document_add(row, "layout", NULL,
                     value_text(heap->layout_is_from_dwarf ? "dwarf" : "known"));
        document_add(row, "roots_by", NULL, value_text(heap->roots_by_name ? "name" : "shape"));
        if (shows_layout)
            add_layout(row, heap);
    }
}

void info_document(struct document *document, const struct info *info, bool shows_layout)
{
    document_add(document, "allocator", NULL, value_text(info->allocator));
    document_add(document, "has_profile", NULL, value_bool(info->has_profile));
    document_add(document, "problem", NULL,
                 value_text(info->has_profile ? NULL : info->problem.message));
    document_add_notes(document, &info->notes);
    document_add_facts(document, &info->notes);
    add_heaps(document, info, shows_layout);
    struct document_table *modules = document_add_sections(document, "modules");
    vec_each (module, &info->modules) {
        struct document *row = table_add_row(modules);
        document_add(row, "path", "module", value_text(module->path));
        document_add(row, "build_id", "build id",
                     *module->build_id ? value_text(module->build_id)
                                       : value_shown_as(value_text(NULL), "none"));
        document_add(row, "symbols", "symbols", value_text(module->symbols));
    }
    for (size_t i = 0; shows_layout && i < info->heaps.len; i++)
        add_layout(document_add_listing(document), &info->heaps.at[i]);
}
