#include "suspects/anchor.h"

#include "base/ranges.h"
#include "base/text.h"
#include "graph/query.h"
#include "suspects/clue.h"
#include "suspects/shape.h"
#include "suspects/tree.h"

/* A longer path cannot be read aloud. */
enum { MAX_PATH_LEN = 44 };

/* Returns the program's own field at an offset of a type, or null. */
static const char *find_member(const struct type *type, uint64_t offset)
{
    enum { MAX_BASES = 16 };
    for (int depth = 0; type && depth < MAX_BASES; depth++) {
        const struct type_member *found = NULL;
        vec_each (member, type_members(type))
            if (offset - member->offset < member->type->size)
                found = member;
        if (!found || runtimes_is_library_type(type_name(type)))
            return NULL;
        if (found->role != MEMBER_BASE)
            return found->role == MEMBER_DATA && *found->name ? found->name : NULL;
        type = found->type;
        offset -= found->offset;
    }
    return NULL;
}

/* The typing labels only the objects that it could follow a pointer to. For any other, the owner's
 * type may still say which field the pointer lies in. */
static const char *field_of(const struct graph *graph, uint32_t object, struct intern *strings)
{
    uint32_t owner = graph->owner[object], label = graph_class(graph, object)->label;
    const struct type_info *type = owner < graph->count ? graph_type_info(graph, owner) : NULL;
    if (label || has_known_type(graph, object) || !type || !type->type || type->is_array ||
        type->evidence == EVIDENCE_CONTAINER || !has_known_type(graph, owner))
        return classes_text(&graph->classes, label);
    const char *member =
        find_member(type->type, offset_of_pointer(graph, owner, object) - type->offset);
    return member ? intern_take(strings, text_format(".%s", member)) : "";
}

/* Keeps the last fields, which are the nearest to the memory. */
static const char *join_fields(const struct graph *graph, const u32_vec *objects,
                               struct intern *strings)
{
    char *path = text_copy("");
    const char *later = "";
    for (size_t i = objects->len; i--;) {
        if (i && kind_of(graph, objects->at[i - 1]) == kind_of(graph, objects->at[i]))
            continue;
        const char *field = field_of(graph, objects->at[i], strings);
        if (!*field || !strcmp(field, later))
            continue;
        AUTO_FREE char *rest = path;
        bool fits = !*rest || strlen(field) + strlen(rest) <= MAX_PATH_LEN;
        path = text_format("%s%s", fits ? field : "..", rest);
        later = field;
        if (!fits)
            break;
    }
    return intern_take(strings, path);
}

struct anchor anchor_of_global(struct image image, uint64_t address, struct intern *strings)
{
    const struct module *module = modules_find(image.scope->modules, address);
    if (!module)
        return (struct anchor){0};
    uint64_t offset = 0, size = 0;
    char *name = symbol_around(image, address, &offset, &size);
    struct anchor anchor = {.storage = STORAGE_GLOBAL, .path = "", .is_named = name};
    anchor.root =
        intern_take(strings, name ? name
                                  : text_format("%s+0x%llx", path_base(module->path),
                                                (unsigned long long)(address - module->bias)));
    if (name && offset)
        anchor.path = intern_take(strings, text_format("+0x%llx", (unsigned long long)offset));
    if (name && !module->is_main)
        anchor.module = intern_copy(strings, path_base(module->path));
    return anchor;
}

struct anchor anchor_of_object(const struct graph *graph, uint32_t object, struct intern *strings)
{
    struct graph_path path = graph_path(graph, object);
    AUTO_VEC u32_vec objects = path.objects;
    if (path.reachability != OBJECT_REACHABLE)
        return (struct anchor){0};
    const struct root_name *name = &vec_at(&graph->root_names.list, path.root->name);
    struct anchor anchor = {
        .storage = name->storage,
        .root = intern_copy(strings, name->subject),
        .path = join_fields(graph, &objects, strings),
        .function = name->function ? intern_copy(strings, name->function) : NULL,
        .is_named = name->function ||
                    (name->storage == STORAGE_THREAD_LOCAL && path.root->class != ROOT_STACK)};
    anchor.is_named |= name->is_of_runtime;
    if (name->storage == STORAGE_GLOBAL && graph->scope && !name->is_of_runtime) {
        struct anchor global = anchor_of_global(graph_image(graph), path.root->address, strings);
        anchor.is_named = global.is_named;
        anchor.module = global.module;
        /* The elements of a global array have no one offset, and a typed variable has fields. */
        bool has_field = graph_class(graph, objects.at[0])->label;
        if (global.is_named && !has_field && objects.len > 1)
            anchor.path = *anchor.path ? anchor.path : global.path;
    }
    vec_each (heap, &graph->managed) {
        if (ranges_find(&heap->ranges, path.root->address)) {
            anchor.root = heap->name;
            anchor.natives = heap->natives;
            anchor.advice = heap->advice;
        }
    }
    return anchor;
}
