#include "heap/unsupported.h"

#include "base/text.h"

const char *unsupported_allocator(const struct heap_scope *scope)
{
    struct modules *modules = scope->modules;
    static const struct {
        const char *name, *file, *symbol, *text;
    } signs[] = {
        {"tcmalloc", "tcmalloc", "tc_malloc", "TCMALLOC_"},
        {"mimalloc", "mimalloc", "mi_malloc", "mimalloc: "},
        {"musl", "ld-musl", "__malloc_context", "MUSL_LOCPATH"},
        {"glibc", "libc.so.6", "__libc_malloc", "malloc(): "},
        {"glibc", "libc-2.", "__libc_malloc", "malloc(): "},
    };
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        vec_each (module, &modules->list) {
            struct binary *main =
                module->is_main ? binary_cache_match(scope->binaries, modules, module, NULL) : NULL;
            if (module->is_main ? main && (binary_defines(main, signs[i].symbol) ||
                                           elf_file_has_constant(main->file, signs[i].text))
                                : strstr(path_base(module->path), signs[i].file) != NULL)
                return signs[i].name;
        }
    }
    return "unknown";
}
