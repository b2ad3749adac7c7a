#include "report/advice.h"

#include "base/text.h"

#define UNKNOWN "What most objects are: "

/* To name the type behind a library's own pointer would name it for every user of that library. */
static bool can_be_given(const char *field, const name_vec *given_types)
{
    for (size_t i = 0; given_types && i < given_types->len; i++) {
        AUTO_FREE char *given = text_copy_n(given_types->at[i], strcspn(given_types->at[i], "="));
        if (ends_with(field, given))
            return false;
    }
    return !runtimes_is_library_type(field);
}

/* The library that the largest suspect points into, or else the program. */
static struct module *find_main_owner(const struct report_data *data, const struct modules *modules)
{
    const struct suspect_summary *suspect = data->suspects.list.len ? data->suspects.list.at : NULL;
    if (suspect && suspect->bytes < data->types.live_bytes / 4)
        suspect = NULL;
    const char *library = suspect ? suspect->elements.clue.module : NULL;
    library = !library && suspect ? suspect->anchor.module : library;
    vec_each (module, &modules->list)
        if (library ? !strcmp(path_base(module->path), library) : module->is_main)
            return module;
    return NULL;
}

/* Types would add nothing where the heap is small, or where the opening has named what fills it. */
static bool needs_types(const struct report_data *data)
{
    const struct suspects *suspects = &data->suspects;
    if (!type_groups_are_mostly_untyped(&data->types) || !advice_needs_stacks(data))
        return false;
    const struct suspect_summary *suspect = suspects->list.len ? suspects->list.at : NULL;
    return !suspect || !(suspect->anchor.natives || suspect->interior.classes[0].name ||
                         suspect->elements.clue.kind == CLUE_FUNCTION);
}

char *advice_on_types(const struct report_data *data, const struct graph *graph,
                      const name_vec *given_types)
{
    if (!needs_types(data))
        return NULL;
    const struct type_groups *types = &data->types;
    const struct hiding_field *hiding = types->hiding.len ? types->hiding.at : NULL;
    if (hiding && 2 * hiding->bytes > types->live_bytes - types->typed_bytes)
        return can_be_given(hiding->name, given_types)
                   ? text_format(UNKNOWN
                                 "they lie behind the void * %s; say what it points to with "
                                 "--type '%s=TYPE'.",
                                 hiding->name, hiding->name)
                   : NULL;
    struct module *module = find_main_owner(data, graph->scope->modules);
    if (!module || image_only_borrows(module) || image_dwarf(graph->scope, module))
        return NULL;
    if (!image_binary(graph->scope, module))
        return text_format(UNKNOWN
                           "%s was not found; give its folder with --sysroot or --debug-dir.",
                           module->path);
    return text_format(UNKNOWN
                       "%s has no debug information; install its debug package, or give its "
                       "debug file with --debug-dir. A program of your own needs -g.",
                       path_base(module->path));
}

bool advice_needs_stacks(const struct report_data *data)
{
    /* In a smaller process, the stacks alone may be most of the memory. */
    enum { MIN_TELLING_BYTES = 8 << 20 };
    const struct suspects *suspects = &data->suspects;
    /* A native profiler would see only the interpreter's own functions. */
    if (suspects->list.len && suspects->list.at->anchor.is_described &&
        (suspects->list.at->bulk.type || !suspects->list.at->bulk.count))
        return false;
    const struct mapping_group *largest = suspects->mappings.len ? suspects->mappings.at : NULL;
    return !largest || largest->kind == MAPPINGS_OTHER || largest->kind == MAPPINGS_STATIC ||
           2 * largest->bytes < suspects->process_bytes || largest->bytes < MIN_TELLING_BYTES;
}
