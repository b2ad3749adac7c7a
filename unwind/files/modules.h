/* Groups the mappings of an address space into modules: the program and its libraries. */
#pragma once

#include "base/elf_header.h"
#include "base/mappings.h"

/* How sure we are that a module's binary is the file that the target had mapped. */
enum module_match {
    MATCH_UNTRIED,
    MATCH_NONE,      /* no file, or none that fits */
    MATCH_PLAUSIBLE, /* there is no build ID to compare, but every check passes */
    MATCH_CERTAIN,
};

struct module {
    const char *path;
    struct range range;
    const struct mapping *mappings; /* in order; others may lie between this module's own */
    size_t mapping_count;
    char build_id[BUILD_ID_TEXT]; /* as the target has it, never from a file */
    bool is_main;
    bool is_as_linked;   /* its addresses are the file's link-time addresses */
    bool is_second_view; /* it maps code of another module again, as V8 does its built-ins */

    /* The ELF header comes from the first page in memory, or else from the binary once that is
     * found. */
    bool has_header;
    struct elf_header header;
    uint64_t bias; /* run-time minus link-time addresses */

    /* binary_cache_match() sets these. */
    enum module_match match;
    struct binary *binary;
    char *problem; /* why a file was refused */
};

struct modules {
    VEC(struct module) list;
    const struct memory *memory; /* null for a stored profile */
    int live_pid;                /* 0 unless /proc knows this process */
};

/* Overwrites `modules` with the modules of the sorted `mappings`, in address order. `mappings` and
 * `memory` must outlive the result; `memory` may be null. `in_main` is an address in the main
 * program, or 0 to take the first module that is not a library. */
void modules_identify(struct modules *modules, const struct mappings *mappings,
                      const struct memory *memory, uint64_t in_main);

/* Frees the list, but not the binaries, which belong to their cache. */
void modules_free(struct modules *modules);

/* Returns the module whose range holds `address`, or null. */
struct module *modules_find(const struct modules *modules, uint64_t address);

/* Returns whether the file name is that of the C library, its dynamic linker, libpthread or
 * libc_malloc_debug. */
bool path_is_c_library(const char *path);

/* Returns whether the file name is that of musl, which is its own dynamic linker. */
bool path_is_musl(const char *path);

/* Returns whether the file name starts with "python" or "libpython". */
bool path_is_python(const char *path);

/* Returns the run-time range of the module's .data and .bss, which is empty if it has none. */
struct range module_data(const struct module *module, const struct mappings *mappings);

/* Sets `code` to the module's code segment around `address`, or else to its first code segment.
 * Returns false if it has none. */
bool module_code(const struct module *module, uint64_t address, uint64_t page_size,
                 struct mapping *code);

/* Returns whether the mapping is of the module's file. Paths are interned, so pointers are
 * compared. */
static inline bool module_owns(const struct module *module, const struct mapping *mapping)
{
    return mapping->path == module->path;
}

static inline bool mapping_may_hold_code(const struct mapping *mapping)
{
    return mapping->access & (MAY_EXECUTE | ACCESS_UNKNOWN);
}
