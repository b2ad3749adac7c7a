#include "unwind/binary.h"

#include "base/sort.h"
#include "unwind/demangle.h"

struct batch {
    struct binary *binary;
    u64_vec addresses;
    struct symbol *symbols;
};

struct binary *binary_open(struct locator *locator, struct elf_file *file, const char *path)
{
    struct binary *binary = alloc_zeroed(1, sizeof *binary);
    *binary = (struct binary){.locator = locator, .path = text_copy(path), .file = file};
    return binary;
}

static void await_opener(struct binary *binary)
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
    intern_free(&self->strings);
    vec_free(&self->demangled);
    vec_free(&self->frames);
    vec_free(&self->spans);
    map_free(&self->span_of_address);
    free(self->path);
    free(self);
    *binary = NULL;
}

/* The file with the most to say. */
static const struct elf_file *richest_file(struct binary *binary)
{
    await_opener(binary); /* libelf's handles are not for two threads */
    if (!binary->searched && !elf_file_has_dwarf(binary->file)) {
        binary->debug = locate_debug_file(binary->locator, binary->file, binary->path);
        if (!binary->debug)
            binary->embedded = elf_file_embedded_symbols(binary->file);
    }
    binary->searched = true;
    return binary->debug ? binary->debug : binary->file;
}

static void *open_dwarf(void *context)
{
    struct binary *binary = context;
    binary->dwarf = debug_info_open(binary->debug ? binary->debug : binary->file, binary->shared);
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
    binary->has_opener =
        in_background && !pthread_create(&binary->opener, NULL, open_dwarf, binary);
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
    return binary->dwarf;
}

void binary_rest(struct binary *binary)
{
    await_opener(binary);
    debug_info_close(&binary->dwarf);
    binary->dwarf_tried = false;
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

static void add_frame(struct binary *binary, struct source_frame source)
{
    uint32_t symbol = intern_text(&binary->strings, source.symbol ? source.symbol : "");
    const char *system_name = intern_get(&binary->strings, symbol);
    while (binary->demangled.len <= symbol)
        vec_push(&binary->demangled, NONE);
    if (binary->demangled.at[symbol] == NONE) {
        AUTO_FREE char *name = demangle(system_name);
        binary->demangled.at[symbol] = intern_text(&binary->strings, name);
    }
    vec_push(&binary->frames,
             {intern_get(&binary->strings, binary->demangled.at[symbol]), system_name,
              intern_copy(&binary->strings, source.file ? source.file : ""), source.line,
              source.start_line});
}

static void add_address(void *context, size_t index, const struct source_frame *frames,
                        size_t count)
{
    struct batch *batch = context;
    struct binary *binary = batch->binary;
    uint32_t first = (uint32_t)binary->frames.len;
    const char *symbol = batch->symbols[index].name;
    for (size_t i = 0; i < count; i++) {
        struct source_frame frame = frames[i];
        /* gcc gives C++ functions of internal linkage no mangled name, and constructors one that
         * is in no symbol table. */
        if (i + 1 == count && symbol && (!frame.symbol || is_mangled(symbol)))
            frame.symbol = symbol;
        add_frame(binary, frame);
    }
    *map_at(&binary->span_of_address, batch->addresses.at[index]) = (uint32_t)binary->spans.len;
    vec_push(&binary->spans, key_pair(first, (uint32_t)count));
}

void binary_prepare(struct binary *binary, const u64_vec *addresses)
{
    struct batch batch = {.binary = binary};
    vec_each (address, addresses)
        if (map_get(&binary->span_of_address, *address) == NONE)
            vec_push(&batch.addresses, *address);
    sort_unique(&batch.addresses);
    size_t count = batch.addresses.len;
    if (!count)
        return;

    batch.symbols = alloc_zeroed(count, sizeof *batch.symbols);
    for (unsigned kind = 0; kind < SYMTAB_KINDS; kind++) {
        struct symtab table = binary_symtab(binary, kind);
        symtab_lookup(&table, batch.addresses.at, count, batch.symbols);
    }
    if (binary_dwarf(binary)) {
        debug_info_lookup(binary->dwarf, batch.addresses.at, count, add_address, &batch);
        if (debug_info_lacks_split_files(binary->dwarf))
            binary->dwarf_problem = "the .dwo files of its split DWARF were not found";
    }
    for (size_t i = 0; i < count; i++)
        if (map_get(&binary->span_of_address, batch.addresses.at[i]) == NONE)
            add_address(&batch, i, &(struct source_frame){0}, batch.symbols[i].name ? 1 : 0);
    free(batch.symbols);
    vec_free(&batch.addresses);
}

struct frames binary_frames(const struct binary *binary, uint64_t address)
{
    uint32_t index = map_get(&binary->span_of_address, address);
    uint64_t span = index == NONE ? 0 : binary->spans.at[index];
    return (uint32_t)span ? (struct frames){binary->frames.at + (span >> 32), (uint32_t)span}
                          : (struct frames){0};
}
