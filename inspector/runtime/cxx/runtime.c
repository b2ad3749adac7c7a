#include "runtime/cxx/runtime.h"

#include "base/text.h"
#include "runtime/cxx/cxx.h"

/* A file imports operator new, or has linked in the messages of std::vector's exceptions. A file of
 * debug information alone shows neither, and so may be C++. */
static bool may_be_cxx(const struct elf_file *file)
{
    struct bytes imports = elf_file_section(file, ".dynstr");
    return !file->has_code ||
           (imports.len && memmem(imports.at, imports.len, "_Znwm", sizeof "_Znwm")) ||
           elf_file_has_constant(file, "vector::");
}

/* An allocator brings libstdc++ into a C program, so neither of them counts. A program whose binary
 * is missing is taken for C++. */
static bool is_present(const struct heap_scope *scope)
{
    vec_each (module, &scope->modules->list) {
        if (starts_with(path_base(module->path), "libstdc++") || image_is_allocator(module))
            continue;
        const struct binary *binary = image_binary(scope, module);
        if (binary ? may_be_cxx(binary->file) : module->is_main)
            return true;
    }
    return false;
}

const struct runtime cxx_runtime = {
    .name = "C++",
    .types = &cxx_types,
    .match_words = cxx_match_words,
    .crashes = &cxx_crashes,
    .is_present = is_present,
    .vtables = &cxx_vtables,
    .has_array_cookies = true,
};
