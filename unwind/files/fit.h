/* Decides whether a file is the one that a target had mapped. An address is better than a wrong
 * name, so any doubt that can be tested is. */
#pragma once

#include "unwind/elf/elf_file.h"
#include "unwind/files/modules.h"

struct fit {
    enum module_match match;
    uint64_t bias;
    char reason[320]; /* completes "FILE is not used: " */
};

/* `returns` are return addresses inside the module, or null. */
struct fit fit_check(const struct modules *modules, const struct module *module,
                     const struct elf_file *file, const u64_vec *returns);
