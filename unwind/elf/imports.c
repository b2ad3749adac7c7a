#include "unwind/elf/imports.h"

#include "unwind/elf/symtab.h"

/* Returns the index of the undefined dynamic symbol `name`, or 0. */
static size_t find_undefined(const struct elf_file *file, const char *name)
{
    struct symtab table = symtab_open(file, SHT_DYNSYM);
    Elf64_Sym entry;
    for (size_t i = 1; i < table.entries.len / sizeof entry; i++) {
        memcpy(&entry, table.entries.at + i * sizeof entry, sizeof entry);
        if (entry.st_shndx == SHN_UNDEF && entry.st_name < table.names.len &&
            !strcmp((const char *)table.names.at + entry.st_name, name))
            return i;
    }
    return 0;
}

static bool binds_at_start(const struct elf_file *file)
{
    struct bytes entries = elf_file_section(file, ".dynamic");
    Elf64_Dyn entry;
    for (size_t at = 0; at + sizeof entry <= entries.len; at += sizeof entry) {
        memcpy(&entry, entries.at + at, sizeof entry);
        if (entry.d_tag == DT_BIND_NOW ||
            (entry.d_tag == DT_FLAGS && (entry.d_un.d_val & DF_BIND_NOW)) ||
            (entry.d_tag == DT_FLAGS_1 && (entry.d_un.d_val & DF_1_NOW)))
            return true;
    }
    return false;
}

struct import imports_find(const struct elf_file *file, const char *name)
{
    size_t symbol = find_undefined(file, name);
    struct bytes entries =
        symbol && !binds_at_start(file) ? elf_file_section(file, ".rela.plt") : (struct bytes){0};
    Elf64_Rela entry;
    for (size_t at = 0; at + sizeof entry <= entries.len; at += sizeof entry) {
        memcpy(&entry, entries.at + at, sizeof entry);
        if (ELF64_R_SYM(entry.r_info) == symbol)
            return (struct import){true, entry.r_offset};
    }
    return (struct import){symbol, 0};
}
