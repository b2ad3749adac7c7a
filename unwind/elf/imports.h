/* Looks up the functions that a binary imports from other modules. */
#pragma once

#include "unwind/elf/elf_file.h"

struct import {
    bool exists;
    /* With lazy binding, the link-time address of the GOT entry that the loader sets at the first
     * call. It is 0 if the import is bound at start-up. */
    uint64_t slot;
};

/* Looks for `name` among the file's undefined dynamic symbols. `exists` is false if it is not
 * there. */
struct import imports_find(const struct elf_file *file, const char *name);
