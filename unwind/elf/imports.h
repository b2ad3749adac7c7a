/* The functions that a binary takes from others. */
#pragma once

#include "unwind/elf/elf_file.h"

struct import {
    bool exists;
    uint64_t slot; /* the link-time address of the word that the loader binds at the first call; 0
                      if the loader binds it at the start */
};

struct import imports_find(const struct elf_file *file, const char *name);
