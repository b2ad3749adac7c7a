#include "runtime/image.h"

#include "base/text.h"
#include "heap/allocator.h"
#include "symbolize/module_notes.h"

enum { MAX_TEXT_LEN = 4096 };

bool image_is_allocator(const struct module *module)
{
    return own_frames()->is_library(module->path);
}

struct binary *image_binary(const struct heap_scope *scope, struct module *module)
{
    return module ? binary_cache_match(scope->binaries, scope->modules, module, NULL) : NULL;
}

struct debug_info *image_dwarf(const struct heap_scope *scope, struct module *module)
{
    struct binary *binary =
        !module || path_is_system_runtime(module->path) || image_is_allocator(module)
            ? NULL
            : image_binary(scope, module);
    return binary ? binary_dwarf_for_frames(binary) : NULL;
}

static struct bytes in_binary(struct image image, struct module *module, uint64_t address)
{
    const struct binary *binary = image_binary(image.scope, module);
    return binary && binary->file->has_code ? elf_file_at(binary->file, address - module->bias)
                                            : (struct bytes){0};
}

bool image_word(struct image image, uint64_t address, uint64_t *word)
{
    struct module *module = modules_find(image.scope->modules, address);
    if (!module || memory_uint(image.memory, address, sizeof *word, word))
        return module;
    struct bytes bytes = in_binary(image, module, address);
    if (bytes.len >= sizeof *word)
        memcpy(word, bytes.at, sizeof *word);
    return bytes.len >= sizeof *word;
}

char *image_text(struct image image, uint64_t address)
{
    char text[MAX_TEXT_LEN];
    struct module *module = modules_find(image.scope->modules, address);
    if (module && memory_string(image.memory, address, text, sizeof text))
        return text_copy(text);
    struct bytes bytes = in_binary(image, module, address);
    return bytes.len ? text_copy_n((const char *)bytes.at, MIN(bytes.len, MAX_TEXT_LEN)) : NULL;
}

uint64_t image_symbol(const struct heap_scope *scope, struct module *module, const char *name)
{
    struct binary *binary = image_binary(scope, module);
    for (unsigned table_kind = SYMTAB_KINDS; binary && table_kind--;) {
        struct symtab table = binary_symtab(binary, table_kind);
        struct symbol symbol;
        for (size_t position = 0; symtab_next(&table, &position, &symbol);)
            if (!strcmp(symbol.name, name))
                return module->bias + symbol.address;
    }
    return 0;
}
