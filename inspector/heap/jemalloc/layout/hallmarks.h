/* What the strings in a file say of the jemalloc in it. */
#pragma once

#include "unwind/elf/elf_file.h"

static inline bool file_has_profiler(const struct elf_file *file)
{
    return elf_file_has_constant(file, "heap_v2/");
}

/* New strings. The version is "" if there is none; the variable is MALLOC_CONF with any prefix. */
char *file_jemalloc_version(const struct elf_file *file);
char *file_conf_variable(const struct elf_file *file);
bool file_is_rust(const struct elf_file *file);
