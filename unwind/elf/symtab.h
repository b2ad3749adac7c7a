/* Reads ELF symbol tables. Names point into the file, and addresses are link-time addresses. */
#pragma once

#include "unwind/elf/elf_file.h"

struct symbol {
    const char *name;
    uint64_t address, size;
    unsigned type, binding; /* STT_ and STB_ */
};

struct symtab {
    struct bytes entries, names;
};

/* Returns the file's table of `type`, which is SHT_SYMTAB or SHT_DYNSYM. The table is empty if
 * `file` is null or has none. It need not be closed. */
struct symtab symtab_open(const struct elf_file *file, unsigned type);

/* Sets `symbol` to the next defined symbol, or returns false at the end. `*position` must start at
 * 0. */
bool symtab_next(const struct symtab *table, size_t *position, struct symbol *symbol);

enum { SYMBOLS_OF_CODE = 1 << STT_FUNC | 1 << STT_GNU_IFUNC | 1 << STT_NOTYPE };

/* Finds the symbol that contains each of `count` sorted addresses, in one pass. `found[i]` is
 * replaced only by a better symbol, so it must start as zeros, and several tables can be tried in
 * turn. An address between two symbols gets neither. `types` has a bit for each STT_ value that
 * counts. */
void symtab_lookup(const struct symtab *table, unsigned types, const uint64_t *addresses,
                   size_t count, struct symbol *found);

/* Returns the length of `name` without a suffix from the compiler or linker, such as ".isra.0" or
 * "@GLIBC_2.34". */
size_t symbol_base_length(const char *name);
