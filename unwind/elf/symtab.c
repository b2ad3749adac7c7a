#include "unwind/elf/symtab.h"

#include "base/sort.h"
#include "base/text.h"

struct symtab symtab_open(const struct elf_file *file, unsigned type)
{
    for (Elf_Scn *section = NULL; file && (section = elf_nextscn(file->elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (!header || header->sh_type != type)
            continue;
        const Elf64_Shdr *strings = elf64_getshdr(elf_getscn(file->elf, header->sh_link));
        if (!strings || strings->sh_type != SHT_STRTAB)
            break;
        struct symtab table = {elf_file_range(file, header->sh_offset, header->sh_size),
                               elf_file_range(file, strings->sh_offset, strings->sh_size)};
        if (table.names.len && !table.names.at[table.names.len - 1])
            return table;
    }
    return (struct symtab){0};
}

bool symtab_next(const struct symtab *table, size_t *position, struct symbol *symbol)
{
    Elf64_Sym entry;
    while (*position + sizeof entry <= table->entries.len) {
        memcpy(&entry, table->entries.at + *position, sizeof entry);
        *position += sizeof entry;
        if (entry.st_shndx == SHN_UNDEF || !entry.st_name || entry.st_name >= table->names.len)
            continue;
        *symbol = (struct symbol){(const char *)table->names.at + entry.st_name, entry.st_value,
                                  entry.st_size, ELF64_ST_TYPE(entry.st_info),
                                  ELF64_ST_BIND(entry.st_info)};
        return true;
    }
    return false;
}

/* Prefers the smaller symbol. Among aliases, prefers the name that a programmer would have typed: a
 * global one, with the fewest leading underscores. */
static bool is_better(const struct symbol *a, const struct symbol *b)
{
    if (!b->name || a->size != b->size)
        return !b->name || a->size < b->size;
    if ((a->binding == STB_LOCAL) != (b->binding == STB_LOCAL))
        return b->binding == STB_LOCAL;
    return strspn(a->name, "_") < strspn(b->name, "_");
}

void symtab_lookup(const struct symtab *table, unsigned types, const uint64_t *addresses,
                   size_t count, struct symbol *found)
{
    struct symbol symbol;
    for (size_t position = 0; symtab_next(table, &position, &symbol);) {
        if (!(types >> symbol.type & 1))
            continue;
        for (size_t i = lower_bound(addresses, count, symbol.address);
             i < count && addresses[i] - symbol.address < symbol.size; i++)
            if (is_better(&symbol, &found[i]))
                found[i] = symbol;
    }
}

size_t symbol_base_length(const char *name)
{
    static const char *const additions[] = {".cold",       ".constprop.", ".isra.",
                                            ".llvm.",      ".lto_priv.",  ".part.",
                                            ".localalias", ".__uniq.",    "@"};
    const char *mark = name;
    while (*mark && (mark = strpbrk(mark + 1, ".@")))
        for (size_t i = 0; i < COUNT_OF(additions); i++)
            if (starts_with(mark, additions[i]))
                return (size_t)(mark - name);
    return strlen(name);
}
