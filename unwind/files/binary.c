#include "unwind/files/binary.h"
#include "base/parallel.h"
#include "base/text.h"

struct binary *binary_open(struct locator *locator, struct elf_file *file, const char *path)
{
    struct binary *binary = alloc_zeroed(1, sizeof *binary);
    *binary = (struct binary){.locator = locator, .path = text_copy(path), .file = file};
    /* Nearly every stack ends in the C library's start-up code, whose units come first. So libc's
     * DWARF is decompressed only as far as lookups need. */
    binary->extent = starts_with(path_base(path), "libc.so") ? DEBUG_ADDRESSES : DEBUG_NAMES;
    return binary;
}

void binary_await(struct binary *binary)
{
    if (binary->has_opener)
        pthread_join(binary->opener, NULL);
    binary->has_opener = false;
}

void binary_close(struct binary **binary)
{
    struct binary *self = *binary;
    if (!self)
        return;
    binary_rest(self);
    elf_file_close(&self->file);
    elf_file_close(&self->debug);
    elf_file_close(&self->shared);
    elf_file_close(&self->embedded);
    address_names_free(&self->names);
    alloc_free(self->path);
    alloc_free(self);
    *binary = NULL;
}

/* Returns the separate debug file if one is needed and found, and otherwise the binary itself. */
static const struct elf_file *richest_file(struct binary *binary)
{
    binary_await(binary); /* libelf's handles are not for two threads */
    if (!binary->searched && !elf_file_has_dwarf(binary->file)) {
        binary->debug = locate_debug_file(binary->locator, binary->file, binary->path);
        if (!binary->debug)
            binary->embedded = elf_file_embedded_symbols(binary->file);
    }
    binary->searched = true;
    return binary->debug ? binary->debug : binary->file;
}

static struct elf_file *next_split_file(void *context, const char *name, const char *build_folder,
                                        size_t *position)
{
    struct binary *binary = context;
    return locate_split_unit(binary->locator, binary->debug ? binary->debug : binary->file, name,
                             build_folder, position);
}

static void *open_dwarf(void *context)
{
    struct binary *binary = context;
    binary->dwarf = debug_info_open(binary->debug ? binary->debug : binary->file, binary->shared,
                                    (struct split_finder){next_split_file, binary}, binary->extent);
    if (!binary->dwarf)
        binary->dwarf_problem = "its DWARF cannot be read";
    return NULL;
}

static void start_dwarf(struct binary *binary, bool in_background)
{
    const struct elf_file *file = richest_file(binary);
    if (binary->dwarf_tried || !elf_file_has_dwarf(file))
        return;
    binary->dwarf_tried = true;
    if (!binary->shared && elf_file_find(file, ".gnu_debugaltlink") &&
        !(binary->shared = locate_shared_file(binary->locator, file)))
        binary->dwarf_problem = "the dwz file that its DWARF refers to was not found";
    binary->has_opener = in_background && !thread_start(&binary->opener, open_dwarf, binary);
    if (!binary->has_opener)
        open_dwarf(binary);
}

void binary_warm_up(struct binary *binary)
{
    start_dwarf(binary, true);
}

struct debug_info *binary_dwarf(struct binary *binary)
{
    start_dwarf(binary, false);
    if (binary->dwarf)
        debug_info_complete(binary->dwarf);
    return binary->dwarf;
}

void binary_rest(struct binary *binary)
{
    binary_await(binary);
    debug_info_close(&binary->dwarf);
    binary->dwarf_tried = false;
}

struct debug_info *binary_dwarf_for_frames(struct binary *binary)
{
    if (binary->extent != DEBUG_FRAMES_TOO)
        binary_rest(binary);
    binary->extent = DEBUG_FRAMES_TOO;
    return binary_dwarf(binary);
}

struct symtab binary_symtab(struct binary *binary, unsigned kind)
{
    if (kind == SYMTAB_DYNAMIC)
        return symtab_open(binary->file, SHT_DYNSYM);
    struct symtab table = symtab_open(richest_file(binary), SHT_SYMTAB);
    if (kind == SYMTAB_EMBEDDED)
        return symtab_open(binary->embedded, SHT_SYMTAB);
    return table.entries.len ? table : symtab_open(binary->file, SHT_SYMTAB);
}

char *binary_describe_symbols(struct binary *binary)
{
    const struct elf_file *file = richest_file(binary);
    if (elf_file_has_dwarf(file))
        return text_format("DWARF in %s", file->path);
    if (binary_symtab(binary, SYMTAB_FULL).entries.len || binary->embedded)
        return text_format("symbol table in %s", file->path);
    bool exports = binary_symtab(binary, SYMTAB_DYNAMIC).entries.len;
    return text_format("%s (%s is stripped)", exports ? "dynamic symbols only" : "none",
                       file->path);
}

void binary_prepare(struct binary *binary, const u64_vec *addresses)
{
    AUTO_VEC u64_vec missing = address_names_missing(&binary->names, addresses);
    if (!missing.len)
        return;
    struct symtab symtabs[SYMTAB_KINDS];
    for (unsigned kind = 0; kind < SYMTAB_KINDS; kind++)
        symtabs[kind] = binary_symtab(binary, kind);
    start_dwarf(binary, false);
    address_names_add(&binary->names, &missing,
                      (struct name_sources){symtabs, SYMTAB_KINDS, binary->dwarf});
    if (binary->dwarf && !binary->dwarf_problem)
        binary->dwarf_problem = debug_info_problem(binary->dwarf);
}

bool binary_defines(struct binary *binary, const char *name)
{
    for (unsigned kind = 0; kind < SYMTAB_KINDS; kind++) {
        struct symtab table = binary_symtab(binary, kind);
        struct symbol symbol;
        for (size_t position = 0; symtab_next(&table, &position, &symbol);)
            if (!strcmp(symbol.name, name))
                return true;
    }
    return false;
}
