#include "heap/module_search.h"

enum { MAX_SEARCHED_BYTES = 1 << 30, MAX_TEXT_LEN = 4096 };

struct range module_variables(const struct heap_scope *scope, const struct module *module)
{
    struct range data = module_data(module, &scope->target->mappings);
    if (module->has_header && range_has(data, module->bias + module->header.relro.end))
        data.start = module->bias + module->header.relro.end;
    data.end = MIN(data.end, data.start + MAX_SEARCHED_BYTES);
    return data;
}

uint64_t module_symbol(const struct heap_scope *scope, struct module *module, const char *name)
{
    struct binary *binary =
        module ? binary_cache_match(scope->binaries, scope->modules, module, NULL) : NULL;
    for (unsigned table_kind = SYMTAB_KINDS; binary && table_kind--;) {
        struct symtab table = binary_symtab(binary, table_kind);
        struct symbol symbol;
        for (size_t position = 0; symtab_next(&table, &position, &symbol);)
            if (!strcmp(symbol.name, name))
                return module->bias + symbol.address;
    }
    return 0;
}

struct bytes module_bytes(const struct heap_scope *scope, struct module *module, uint64_t address)
{
    const struct binary *binary =
        module ? binary_cache_match(scope->binaries, scope->modules, module, NULL) : NULL;
    return binary && binary->file->has_code ? elf_file_at(binary->file, address - module->bias)
                                            : (struct bytes){0};
}

char *module_text(const struct heap_scope *scope, const struct memory *memory, uint64_t address)
{
    char text[MAX_TEXT_LEN];
    struct module *module = modules_find(scope->modules, address);
    if (module && memory_string(memory, address, text, sizeof text))
        return text_copy(text);
    struct bytes bytes = module_bytes(scope, module, address);
    return bytes.len ? text_copy_n((const char *)bytes.at, MIN(bytes.len, MAX_TEXT_LEN)) : NULL;
}

bool is_heap_memory(const struct heap_scope *scope, uint64_t address)
{
    const struct mapping *mapping = mappings_find(&scope->target->mappings, address);
    return mapping && (mapping->access & (MAY_WRITE | ACCESS_UNKNOWN)) &&
           !modules_find(scope->modules, address);
}

void heaps_add_copy(heap_vec *heaps, const struct heap *heap, size_t size)
{
    vec_push(heaps, memcpy(alloc_zeroed(1, size), heap, size));
}
