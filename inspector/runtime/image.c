#include "runtime/image.h"

#include "base/text.h"
#include "heap/allocator.h"
#include "symbolize/module_notes.h"

bool image_is_allocator(const struct module *module)
{
    return own_frames()->is_library(module->path);
}

bool image_only_borrows(const struct module *module)
{
    return path_is_system_runtime(module->path) || path_is_python(module->path) ||
           image_is_allocator(module);
}

struct binary *image_binary(const struct heap_scope *scope, struct module *module)
{
    return module ? binary_cache_match(scope->binaries, scope->modules, module, NULL) : NULL;
}

struct debug_info *image_dwarf(const struct heap_scope *scope, struct module *module)
{
    struct binary *binary =
        !module || image_only_borrows(module) ? NULL : image_binary(scope, module);
    return binary ? binary_dwarf_for_frames(binary) : NULL;
}

bool image_word(struct image image, uint64_t address, uint64_t *word)
{
    struct module *module = modules_find(image.scope->modules, address);
    if (!module || memory_uint(image.memory, address, sizeof *word, word))
        return module;
    struct bytes bytes = module_bytes(image.scope, module, address);
    if (bytes.len >= sizeof *word)
        memcpy(word, bytes.at, sizeof *word);
    return bytes.len >= sizeof *word;
}

char *image_text(struct image image, uint64_t address)
{
    return module_text(image.scope, image.memory, address);
}
