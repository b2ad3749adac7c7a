#include "graph/typing/vtables.h"

#include "base/text.h"
#include "base/units.h"
#include "graph/typing/images.h"
#include "unwind/names/demangle.h"
#include "unwind/names/type_names.h"

enum { MAX_WORDS_TRIED = 1 << 20, METHODS_TRIED = 8, MAX_LOOK_FOR_REPEATS_LEN = 4096 };
enum { MAX_VTABLE_PREFIX = 256 };
#define NO_TYPE (NONE - 1)

static const struct {
    const char *name;
    enum dynamic_role role;
    uint8_t header;
} control_blocks[] = {
    {"std::_Sp_counted_ptr_inplace<", CLASS_OF_MAKE_SHARED, 16},
    {"std::_Sp_counted_ptr<", CLASS_OF_SHARED_NEW, 16},
    {"std::_Sp_counted_deleter<", CLASS_OF_OTHER_CONTROL, 16},
    {"std::__1::__shared_ptr_emplace<", CLASS_OF_MAKE_SHARED, 24},
    {"std::__1::__shared_ptr_pointer<", CLASS_OF_OTHER_CONTROL, 24},
};

static void list_symbols(struct vtables *self, struct module *module)
{
    const struct heap_scope *scope = self->graph->scope;
    struct binary *binary = binary_cache_match(scope->binaries, scope->modules, module, NULL);
    for (unsigned table_kind = 0; binary && table_kind < SYMTAB_KINDS; table_kind++) {
        struct symtab table = binary_symtab(binary, table_kind);
        struct symbol symbol;
        for (size_t position = 0; symtab_next(&table, &position, &symbol);) {
            if (!starts_with(symbol.name, "_ZTV"))
                continue;
            /* The linker may have merged the vtables of several classes. */
            uint32_t *known = map_at(&self->named_vtables, module->bias + symbol.address);
            const char *name = symbol.name + strlen("_ZTV");
            if (*known == NONE) {
                *known = (uint32_t)self->symbols.len;
                vec_push(&self->symbols, name);
            } else if (strcmp(vec_at(&self->symbols, *known), name) != 0) {
                self->symbols.at[*known] = "";
            }
        }
    }
}

/* A new string, or null. The offsets of virtual bases come before a vtable's two usual words. */
static char *name_by_symbol(struct vtables *self, struct module *module, uint64_t vtable)
{
    if (map_add(&self->listed_modules, module->range.start))
        list_symbols(self, module);
    uint64_t word = 0;
    for (uint64_t at = vtable - 2 * WORD; vtable - at < MAX_VTABLE_PREFIX; at -= WORD) {
        uint32_t symbol = map_get(&self->named_vtables, at);
        if (!image_word(self->graph, at, &word) || modules_find(self->graph->scope->modules, word))
            break;
        if (symbol != NONE)
            return text_copy(vec_at(&self->symbols, symbol));
    }
    return NULL;
}

/* A new string, or null unless this is the vtable at the very start of an object. */
static char *read_name(struct vtables *self, uint64_t vtable)
{
    const struct graph *graph = self->graph;
    struct module *module = modules_find(graph->scope->modules, vtable);
    uint64_t to_top, record, name, own_vtable;
    if (!module || !image_word(graph, vtable - 2 * WORD, &to_top) || to_top ||
        !image_word(graph, vtable - WORD, &record))
        return NULL;
    AUTO_FREE char *mangled = NULL;
    if (!record)
        mangled = name_by_symbol(self, module, vtable);
    else if (image_word(graph, record, &own_vtable) && own_vtable % WORD == 0 &&
             (!own_vtable || modules_find(graph->scope->modules, own_vtable)) &&
             image_word(graph, record + WORD, &name))
        mangled = image_text(graph, name % ADDRESS_LIMIT);
    /* A star marks a type that is local to its file. A class's name starts with none of the
     * letters that stand for built-in types. */
    const char *start = mangled ? mangled + (*mangled == '*') : "";
    return *start && strchr("123456789NSZ", *start) ? demangle_type(start) : NULL;
}

static uint32_t add_type(struct vtables *self, uint64_t vtable)
{
    AUTO_FREE char *name = read_name(self, vtable);
    if (!name)
        return NO_TYPE;
    struct dynamic_type dynamic = {.vtable = vtable, .least_slot = UINT64_MAX};
    for (size_t i = 0; i < COUNT_OF(control_blocks); i++) {
        char *argument =
            starts_with(name, control_blocks[i].name) ? type_name_first_argument(name) : NULL;
        if (!argument)
            continue;
        dynamic.role = control_blocks[i].role;
        dynamic.header = control_blocks[i].header;
        free(name);
        name = argument;
        if (dynamic.role != CLASS_OF_MAKE_SHARED && ends_with(name, "*"))
            name[strlen(name) - 1] = '\0';
        break;
    }
    if (ends_with(name, " const"))
        name[strlen(name) - strlen(" const")] = '\0';
    AUTO_FREE char *tidy = type_name_tidy(name);
    dynamic.name = classes_name(&self->graph->classes, "%s", tidy);
    vec_push(&self->types, dynamic);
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
    index_each (each, &vtables->graph->index) {
        uint64_t word = cache_word(cache, each.slot.start);
        if (word >= PAGE && word < ADDRESS_LIMIT && word % WORD == 0)
            scan_for_vtable(vtables, each.slot.start, each.slot.size, word);
    }
}

void vtables_close(struct vtables *vtables)
{
    vec_free(&vtables->types);
    vec_free(&vtables->symbols);
    vec_free(&vtables->starts);
    map_free(&vtables->type_of_vtable);
    map_free(&vtables->named_vtables);
    map_free(&vtables->listed_modules);
    map_free(&vtables->type_of_rust_vtable);
}

static const struct type *find_type(struct vtables *self, uint64_t vtable)
{
    const struct graph *graph = self->graph;
    struct module *module = modules_find(graph->scope->modules, vtable);
    struct debug_info *info = image_dwarf(graph->scope, module);
    AUTO_FREE char *name = info ? read_name(self, vtable) : NULL;
    const struct type *type = NULL;
    uint64_t method;
    for (unsigned i = 0; name && !(type && type->size) && i < METHODS_TRIED; i++)
        if (image_word(graph, vtable + WORD * i, &method) && range_has(module->range, method))
            type = type_of_class(graph->types, info, name, method - module->bias);
    return name && !(type && type->size) ? type_named(graph->types, info, name) : type;
}

static void resolve(struct vtables *self, struct dynamic_type *dynamic)
{
    const struct type *type = find_type(self, dynamic->vtable);
    if (type && dynamic->role != CLASS_PLAIN)
        type = type_argument(type, 0);
    if (type && dynamic->role >= CLASS_OF_SHARED_NEW)
        type = type->form == TYPE_POINTER ? type_target(type) : NULL;
    dynamic->type = type && type->size ? type : NULL;
    if (dynamic->role == CLASS_OF_MAKE_SHARED)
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
    if (dynamic->role != CLASS_PLAIN)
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

const struct type *vtables_rust_type(struct vtables *vtables, uint64_t vtable)
{
    const struct graph *graph = vtables->graph;
    uint32_t number = map_get(&vtables->type_of_rust_vtable, vtable);
    struct module *module = number == NONE && vtables->type_of_rust_vtable.len < MAX_WORDS_TRIED
                                ? modules_find(graph->scope->modules, vtable)
                                : NULL;
    if (module) {
        struct debug_info *info = image_dwarf(graph->scope, module);
        const struct type *type =
            info ? type_of_rust_vtable(graph->types, info, vtable - module->bias) : NULL;
        number = *map_at(&vtables->type_of_rust_vtable, vtable) = type ? type->number : 0;
    }
    return number && number != NONE ? type_numbered(graph->types, number) : NULL;
}
