/* ELF symbol tables. */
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

/* `type` is SHT_SYMTAB or SHT_DYNSYM. The table is empty if the file is null or has none. */
struct symtab symtab_open(const struct elf_file *file, unsigned type);

/* Steps through the defined symbols; `position` starts at 0. */
bool symtab_next(const struct symtab *table, size_t *position, struct symbol *symbol);

enum { SYMBOLS_OF_CODE = 1 << STT_FUNC | 1 << STT_GNU_IFUNC | 1 << STT_NOTYPE };

/* `types` has a bit for each STT_ that counts. For each of the sorted addresses, replaces `found`
 * if this table has a better symbol around it. One pass serves them all. An address between two
 * symbols gets neither. */
void symtab_lookup(const struct symtab *table, unsigned types, const uint64_t *addresses,
                   size_t count, struct symbol *found);

/* The length of a name without the compiler's additions, such as ".isra.0" or "@GLIBC_2.34". */
size_t symbol_base_length(const char *name);
