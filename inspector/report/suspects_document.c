#include "report/suspects_document.h"

#include "base/text.h"
#include "report/phrases.h"

/* People see this many steps at the end of a path, where the memory is. */
enum { STEPS_SHOWN = 5 };

static void add_path(struct document *document, const struct suspect_summary *suspect,
                     bool is_shown)
{
    AUTO_FREE char *anchor = suspect->anchor.root ? phrase_anchor(&suspect->anchor) : NULL;
    size_t hidden = suspect->steps.len - MIN(suspect->steps.len, STEPS_SHOWN);
    AUTO_FREE char *title =
        hidden
            ? text_format("The path from %s, after %zu more step%s", anchor, hidden, plural(hidden))
            : text_format("The path from %s", anchor ? anchor : "many variables");
    struct document_table *table = document_add_table(document, "path", is_shown ? title : NULL);
    for (size_t i = 0; i < suspect->steps.len; i++) {
        const struct step_summary *step = &suspect->steps.at[i];
        struct document *row = table_add_row(table);
        bool is_seen = i >= hidden;
        struct value offset = value_if(step->offset != NONE, value_integer(step->offset));
        document_add(row, "bytes", is_seen ? "holds" : NULL, value_bytes(step->bytes));
        document_add(row, "objects", is_seen ? "objects" : NULL, value_count(step->count));
        document_add(row, "offset", is_seen ? "at" : NULL,
                     step->offset == NONE ? offset : value_shown_as(offset, "+0x%x", step->offset));
        document_add(row, "example", is_seen ? "example" : NULL, value_address(step->example));
        document_add(row, "name", is_seen ? "of" : NULL, value_name(step->name));
    }
}

void suspects_add_paths(struct document *document, const struct suspects *suspects, size_t shown)
{
    static const char *const kinds[] = {[CONTAINER_ARRAY] = "array",
                                        [CONTAINER_TABLE] = "hash table",
                                        [CONTAINER_LIST] = "list",
                                        [CONTAINER_TREE] = "tree",
                                        [CONTAINER_MESH] = "linked structure",
                                        [CONTAINER_POOL] = "pool"};
    struct document_table *list = document_add_sections(document, "suspects");
    for (size_t i = 0; i < suspects->list.len; i++) {
        const struct suspect_summary *suspect = &suspects->list.at[i];
        const struct collection *collection = &suspect->collection;
        struct document *row = table_add_row(list);
        document_add(row, "bytes", NULL, value_bytes(suspect->bytes));
        document_add(row, "address", NULL, value_address(suspect->address));
        document_add(row, "root", NULL, value_name(suspect->anchor.root));
        document_add(row, "root_retains", NULL, value_bool(suspect->anchor_retains));
        document_add(row, "shared_with", NULL, value_name(suspect->rival.root));
        document_add(row, "like_objects", NULL,
                     value_if(suspect->peers > 1, value_count(suspect->peers)));
        document_add(row, "container", NULL, value_text(kinds[collection->kind]));
        document_add(row, "length", NULL, value_count(collection->length));
        document_add(row, "length_checked", NULL, value_bool(collection->is_checked));
        add_path(row, suspect, i < shown);
    }
}

static void add_part(struct document_table *table, const struct suspects *suspects,
                     const char *kind, const char *name, uint64_t bytes, struct value count)
{
    struct document *row = table_add_row(table);
    AUTO_FREE char *text = name ? text_format("%s: %s", kind, name) : text_copy(kind);
    document_add(row, "bytes", "touched", value_bytes(bytes));
    document_add(row, "share", "share",
                 value_share((double)bytes / (double)MAX(suspects->process_bytes, 1)));
    document_add(row, "mappings", "mappings", count);
    document_add(row, "kind", "part", value_shown_as(value_name(kind), "%s", text));
    document_add(row, "name", NULL, value_path(name));
}

void suspects_add_memory(struct document *document, const struct suspects *suspects, size_t top)
{
    static const char *const kinds[] = {[MAPPINGS_MANAGED] = "managed heap",
                                        [MAPPINGS_ENDED_STACKS] = "stacks of ended threads",
                                        [MAPPINGS_THREAD_STACKS] = "thread stacks",
                                        [MAPPINGS_GUARDED] = "guarded mappings",
                                        [MAPPINGS_EQUAL] = "equal mappings",
                                        [MAPPINGS_STATIC] = "global variables",
                                        [MAPPINGS_SHARED] = "shared memory",
                                        [MAPPINGS_FILE] = "mapped file",
                                        [MAPPINGS_OTHER] = "other anonymous memory"};
    document_add(document, "process_bytes", NULL, value_bytes(suspects->process_bytes));
    document_add(document, "untouched_bytes", NULL, value_bytes(suspects->untouched_bytes));
    AUTO_FREE char *title =
        text_format("The process's memory, %s", human_bytes((double)suspects->process_bytes).text);
    struct document_table *table = document_add_table(document, "memory", title);
    table_limit_for_people(table, top);
    bool has_heaps = !suspects->heap_bytes;
    for (size_t i = 0; i <= suspects->mappings.len; i++) {
        const struct mapping_group *group =
            i < suspects->mappings.len ? &suspects->mappings.at[i] : NULL;
        if (!has_heaps && (!group || group->bytes <= suspects->heap_bytes)) {
            add_part(table, suspects, "malloc's heaps", NULL, suspects->heap_bytes,
                     value_if(false, value_count(0)));
            has_heaps = true;
        }
        if (group && group->bytes >= suspects->process_bytes / 200)
            add_part(table, suspects, kinds[group->kind], group->name, group->bytes,
                     value_count(group->count));
    }
}
