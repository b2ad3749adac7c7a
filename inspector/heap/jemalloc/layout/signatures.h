/* What the constant strings in a file reveal about the jemalloc in it. */
#pragma once

#include "unwind/elf/elf_file.h"

/* Returns whether jemalloc was built with --enable-prof. Symbols do not tell, but only such a build
 * has the first line of a heap dump. */
static inline bool file_has_profiler(const struct elf_file *file)
{
    return elf_file_has_constant(file, "heap_v2/");
}

/* Returns a release such as "5.3.0", a full version such as "5.3.0-196-ga25b9b8b" for a later
 * commit, or "" if the file has none. The caller frees the string. */
char *file_jemalloc_version(const struct elf_file *file);

/* Returns the name of the environment variable for options, which is MALLOC_CONF with any prefix
 * that the build has. The caller frees the string. */
char *file_conf_variable(const struct elf_file *file);

/* Returns whether the file contains Rust's standard library. */
bool file_is_rust(const struct elf_file *file);
