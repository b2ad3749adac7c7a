/* Decides whether a file is the one that a target had mapped. A bare address is better than a wrong
 * name, so every test that is possible is made. */
#pragma once

#include "unwind/elf/elf_file.h"
#include "unwind/files/modules.h"

struct fit {
    enum module_match match; /* MATCH_NONE if the file is refused */
    uint64_t bias;           /* run-time minus link-time addresses, if it fits */
    char reason[320];        /* why it is refused; completes "FILE is not used: " */
};

/* Compares `file` with `module`. A build ID decides if the module has one. Otherwise the segments'
 * sizes, the target's own pages and `returns` must agree with the file. `returns` lists return
 * addresses inside the module, or is null. */
struct fit fit_check(const struct modules *modules, const struct module *module,
                     const struct elf_file *file, const u64_vec *returns);
