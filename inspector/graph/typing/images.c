#include "graph/typing/images.h"

#include "base/text.h"
#include "heap/allocator.h"
#include "symbolize/module_notes.h"

enum { MAX_TEXT_LEN = 4096 };

static bool is_allocator(const struct module *module)
{
    return own_frames()->is_library(module->path);
}

static struct binary *binary_of(const struct heap_scope *scope, struct module *module)
{
    return module ? binary_cache_match(scope->binaries, scope->modules, module, NULL) : NULL;
}

struct debug_info *image_dwarf(const struct heap_scope *scope, struct module *module)
{
    struct binary *binary = !module || path_is_system_runtime(module->path) || is_allocator(module)
                                ? NULL
                                : binary_of(scope, module);
    return binary ? binary_dwarf_for_frames(binary) : NULL;
}

static struct bytes in_binary(const struct graph *graph, struct module *module, uint64_t address)
{
    const struct binary *binary = binary_of(graph->scope, module);
    return binary && binary->file->has_code ? elf_file_at(binary->file, address - module->bias)
                                            : (struct bytes){0};
}

bool image_word(const struct graph *graph, uint64_t address, uint64_t *word)
{
    struct module *module = modules_find(graph->scope->modules, address);
    if (!module || memory_uint(graph->memory, address, sizeof *word, word))
        return module;
    struct bytes bytes = in_binary(graph, module, address);
    if (bytes.len >= sizeof *word)
        memcpy(word, bytes.at, sizeof *word);
    return bytes.len >= sizeof *word;
}

char *image_text(const struct graph *graph, uint64_t address)
{
    char text[MAX_TEXT_LEN];
    struct module *module = modules_find(graph->scope->modules, address);
    if (module && memory_string(graph->memory, address, text, sizeof text))
        return text_copy(text);
    struct bytes bytes = in_binary(graph, module, address);
    return bytes.len ? text_copy_n((const char *)bytes.at, MIN(bytes.len, MAX_TEXT_LEN)) : NULL;
}

static bool uses_vectors(const struct elf_file *file)
{
    struct bytes imports = elf_file_section(file, ".dynstr");
    return !file->has_code ||
           (imports.len && memmem(imports.at, imports.len, "_Znwm", sizeof "_Znwm")) ||
           elf_file_has_constant(file, "vector::");
}

bool images_have_cxx(const struct heap_scope *scope)
{
    vec_each (module, &scope->modules->list) {
        if (starts_with(path_base(module->path), "libstdc++") || is_allocator(module))
            continue;
        const struct binary *binary = binary_of(scope, module);
        if (binary ? uses_vectors(binary->file) : module->is_main)
            return true;
    }
    return false;
}
