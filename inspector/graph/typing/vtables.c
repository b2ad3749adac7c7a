#include "graph/typing/vtables.h"

#include "base/units.h"
#include "runtime/image.h"
#include "unwind/names/type_names.h"

enum { MAX_WORDS_TRIED = 1 << 20, METHODS_TRIED = 8, MAX_LOOK_FOR_REPEATS_LEN = 4096 };

#define NO_TYPE (NONE - 1)

static uint32_t add_type(struct vtables *self, uint64_t vtable)
{
    struct vtable_description found;
    if (!self->graph->runtimes.vtables->describe(self->reader, vtable, &found))
        return NO_TYPE;
    AUTO_FREE char *tidy = type_name_tidy(found.object_name);
    alloc_free(found.object_name);
    vec_push(&self->types, {.vtable = vtable,
                            .own_name = found.own_name,
                            .role = found.role,
                            .name = classes_name(&self->graph->classes, "%s", tidy),
                            .header = found.header,
                            .least_slot = UINT64_MAX});
    return (uint32_t)self->types.len - 1;
}

static void scan_for_vtable(struct vtables *self, uint64_t start, uint64_t size, uint64_t word)
{
    uint32_t index = map_get(&self->type_of_vtable, word);
    if (index == NONE && self->type_of_vtable.len < MAX_WORDS_TRIED &&
        modules_find(self->graph->scope->modules, word))
        index = *map_at(&self->type_of_vtable, word) = add_type(self, word);
    if (index >= NO_TYPE)
        return;
    struct dynamic_type *dynamic = &vec_at(&self->types, index);
    dynamic->least_slot = MIN(dynamic->least_slot, size);
    vec_push(&self->starts, start);
}

void vtables_scan(struct vtables *vtables, struct read_cache *cache)
{
    vtables->reader = vtables->graph->runtimes.vtables->open(graph_image(vtables->graph));
    index_each (each, &vtables->graph->index) {
        uint64_t word = cache_word(cache, each.slot.start);
        if (word >= PAGE && word < ADDRESS_LIMIT && word % WORD == 0)
            scan_for_vtable(vtables, each.slot.start, each.slot.size, word);
    }
}

void vtables_close(struct vtables *vtables)
{
    if (vtables->reader)
        vtables->graph->runtimes.vtables->close(vtables->reader);
    vec_each (dynamic, &vtables->types)
        alloc_free(dynamic->own_name);
    vec_free(&vtables->types);
    vec_free(&vtables->starts);
    map_free(&vtables->type_of_vtable);

    map_free(&vtables->type_of_wide_vtable);
}

static const struct type *find_type(struct vtables *self, uint64_t vtable, const char *own_name)
{
    const struct graph *graph = self->graph;
    struct module *module = modules_find(graph->scope->modules, vtable);
    struct debug_info *info = image_dwarf(graph->scope, module);
    const char *name = info ? own_name : NULL;
    const struct type *type = NULL;
    uint64_t method;
    for (unsigned i = 0; name && !(type && type->size) && i < METHODS_TRIED; i++)
        if (image_word(graph_image(graph), vtable + WORD * i, &method) &&
            range_has(module->range, method))
            type = type_of_class(graph->types, info, name, method - module->bias);
    return name && !(type && type->size) ? type_named(graph->types, info, name) : type;
}

static void resolve(struct vtables *self, struct dynamic_type *dynamic)
{
    const struct type *type = find_type(self, dynamic->vtable, dynamic->own_name);
    if (type && dynamic->role != DYNAMIC_PLAIN)
        type = type_argument(type, 0);
    if (type && dynamic->role >= DYNAMIC_BLOCK_WITH_POINTER)
        type = type->form == TYPE_POINTER ? type_target(type) : NULL;
    dynamic->type = type && type->size ? type : NULL;
    if (dynamic->role == DYNAMIC_BLOCK_WITH_OBJECT)
        dynamic->offset = align_up(dynamic->header, dynamic->type ? type_alignment(type) : 1);
    dynamic->is_resolved = true;
}

/* As in an array of objects. */
static bool repeats(struct read_cache *cache, struct slot slot, uint64_t vtable)
{
    uint64_t end = MIN(slot.size / 2, MAX_LOOK_FOR_REPEATS_LEN);
    for (uint64_t offset = WORD; offset <= end; offset += WORD)
        if (cache_word(cache, slot.start + offset) == vtable)
            return true;
    return false;
}

struct dynamic_type *vtables_find(struct vtables *vtables, struct read_cache *cache,
                                  struct slot slot)
{
    uint32_t index = vtables->types.len
                         ? map_get(&vtables->type_of_vtable, cache_word(cache, slot.start))
                         : NONE;
    if (index >= NO_TYPE)
        return NULL;
    struct dynamic_type *dynamic = &vec_at(&vtables->types, index);
    if (!dynamic->is_resolved)
        resolve(vtables, dynamic);
    /* A control block is never a member. */
    if (dynamic->role != DYNAMIC_PLAIN)
        return dynamic->offset + (dynamic->offset && dynamic->type ? dynamic->type->size : 0) <=
                       slot.size
                   ? dynamic
                   : NULL;
    bool fits = dynamic->type ? slot_fits(slot, dynamic->type->size)
                              : slot.size - dynamic->least_slot <=
                                        slot_rounding(slot) - slot_usual_rounding(slot) &&
                                    !repeats(cache, slot, dynamic->vtable);
    return fits ? dynamic : NULL;
}

const struct type *vtables_wide_type(struct vtables *vtables, uint64_t vtable)
{
    const struct graph *graph = vtables->graph;
    uint32_t number = map_get(&vtables->type_of_wide_vtable, vtable);
    struct module *module = number == NONE && vtables->type_of_wide_vtable.len < MAX_WORDS_TRIED
                                ? modules_find(graph->scope->modules, vtable)
                                : NULL;
    if (module) {
        struct debug_info *info = image_dwarf(graph->scope, module);
        const struct type *type =
            info ? runtimes_type_of_wide_vtable(graph->types, info, vtable - module->bias) : NULL;
        number = *map_at(&vtables->type_of_wide_vtable, vtable) = type ? type->number : 0;
    }
    return number && number != NONE ? type_numbered(graph->types, number) : NULL;
}
