#include "heap/unsupported.h"

#include "base/text.h"
#include "heap/allocator.h"

const char *unsupported_allocator(const struct heap_scope *scope)
{
    struct modules *modules = scope->modules;
    static const struct {
        const char *name, *file, *symbol, *text;
    } signs[] = {
        {"tcmalloc", "tcmalloc", "tc_malloc", "TCMALLOC_"},
        {"mimalloc", "mimalloc", "mi_malloc", "mimalloc: "},
        {"musl", "ld-musl", "__malloc_context", "MUSL_LOCPATH"},
        {"musl", "libc.musl", "__simple_malloc", "No error information"},
        {"glibc", "libc.so.6", "__libc_malloc", "malloc(): "},
        {"glibc", "libc-2.", "__libc_malloc", "malloc(): "},
    };
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        vec_each (module, &modules->list) {
            struct binary *main =
                module->is_main ? binary_cache_match(scope->binaries, modules, module, NULL) : NULL;
            /* CPython has a mimalloc inside, which only its free-threaded build uses by default. */
            if (main && starts_with(path_base(module->path), "python") &&
                !ends_with(module->path, "t") && !binary_defines(main, "malloc"))
                continue;
            if (module->is_main ? main && (binary_defines(main, signs[i].symbol) ||
                                           elf_file_has_constant(main->file, signs[i].text))
                                : strstr(path_base(module->path), signs[i].file) != NULL)
                return signs[i].name;
        }
    }
    return "unknown";
}

static bool has_heap(const heap_vec *heaps, const struct module *module, const char *name)
{
    vec_each (heap, heaps)
        if (range_has((*heap)->module, module->range.start) &&
            !strcmp((*heap)->allocator->name, name))
            return true;
    return false;
}

void unsupported_note_bundled(const struct heap_scope *scope, const heap_vec *heaps,
                              note_vec *notes)
{
    /* Messages of their own, which stay whatever their functions are called. */
    static const struct {
        const char *name, *text;
    } signs[] = {
        {"tcmalloc", "TCMALLOC_RELEASE_RATE"},
        {"tcmalloc", "tcmalloc/central_freelist"},
        {"tcmalloc", "tcmalloc/tcmalloc.cc"},
        {"mimalloc", "mimalloc: "},
    };
    vec_each (module, &scope->modules->list) {
        const struct binary *binary =
            binary_cache_match(scope->binaries, scope->modules, module, NULL);
        for (size_t i = 0; i < COUNT_OF(signs); i++)
            if (!has_heap(heaps, module, signs[i].name) &&
                (strstr(path_base(module->path), signs[i].name) ||
                 (binary && elf_file_has_constant(binary->file, signs[i].text))))
                notes_add_fact(notes, NOTE_ALLOCATORS, "also",
                               "%s, in %s; it is not in use, or is of a release that cannot be "
                               "read, and then its memory is among the other mappings",
                               signs[i].name, path_base(module->path));
    }
}

const char *unsupported_how_to_adopt(const struct heap_scope *scope)
{
    const struct profiler *profiler = allocator_with_profiler()->profiler;
    bool has_linker = !scope->modules->list.len;
    vec_each (module, &scope->modules->list)
        has_linker |= starts_with(path_base(module->path), "ld-");
    return has_linker ? profiler->how_to_preload : profiler->how_to_link;
}
