#include "heap/python_module.h"

static struct range export_of(const struct heap_scope *scope, struct module *module,
                              const char *name)
{
    struct binary *binary = module->is_main || path_is_python(module->path)
                                ? binary_cache_match(scope->binaries, scope->modules, module, NULL)
                                : NULL;
    if (!binary)
        return (struct range){0};
    struct symtab table = binary_symtab(binary, SYMTAB_DYNAMIC);
    struct symbol symbol;
    for (size_t position = 0; symtab_next(&table, &position, &symbol);)
        if (!strcmp(symbol.name, name))
            return (struct range){module->bias + symbol.address,
                                  module->bias + symbol.address + symbol.size};
    return (struct range){0};
}

struct range python_export(const struct heap_scope *scope, const char *name)
{
    struct range found = {0};
    vec_each (module, &scope->modules->list) {
        struct range range =
            found.start && !module->is_main ? (struct range){0} : export_of(scope, module, name);
        found = range.start ? range : found;
    }
    return found;
}

bool python_is_in(const struct heap_scope *scope, struct module *module)
{
    return path_is_python(module->path) || export_of(scope, module, "PyObject_Malloc").start;
}
