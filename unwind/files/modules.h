/* The programs and libraries in an address space. */
#pragma once

#include "base/elf_header.h"
#include "base/mappings.h"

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
    bool is_as_linked;   /* its addresses are the file's own */
    bool is_second_view; /* of some code of another module, as V8 maps its built-ins again */

    /* From the first page in memory, or else from the binary once that is found. */
    bool has_header;
    struct elf_header header;
    uint64_t bias;

    enum module_match match;
    struct binary *binary;
    char *problem; /* why a file was refused */
};

struct modules {
    VEC(struct module) list;
    const struct memory *memory; /* null for a stored profile */
    int live_pid;                /* 0 unless /proc knows this process */
};

/* `mappings` and `memory` must outlive the result. `in_main` is an address in the main program, or
 * 0 to take the first module that is no library. */
void modules_identify(struct modules *modules, const struct mappings *mappings,
                      const struct memory *memory, uint64_t in_main);
void modules_free(struct modules *modules);

struct module *modules_find(const struct modules *modules, uint64_t address);

/* With its loader and its library of threads. */
bool path_is_c_library(const char *path);

bool modules_include_python(const struct modules *modules);

/* Where its .data and .bss are. */
struct range module_data(const struct module *module, const struct mappings *mappings);

/* The range of code around `address`, or else the first one. False if there is none. */
bool module_code(const struct module *module, uint64_t address, uint64_t page_size,
                 struct mapping *code);

static inline bool module_owns(const struct module *module, const struct mapping *mapping)
{
    return mapping->path == module->path;
}

static inline bool mapping_may_hold_code(const struct mapping *mapping)
{
    return mapping->access & (MAY_EXECUTE | ACCESS_UNKNOWN);
}
