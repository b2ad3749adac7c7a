#include "unwind/names/address_names.h"

#include "base/parallel.h"
#include "base/sort.h"
#include "unwind/names/demangle.h"
#include "unwind/names/source_frames.h"

struct batch {
    struct address_names *names;
    const u64_vec *addresses;
    const struct symbol *symbols;
    u32_vec symbol_of_frame; /* for those that it adds */
};

enum { SYMBOLS_IN_A_JOB = 128 };

/* The symbols that are new, and their names. */
struct demangling {
    const struct intern *strings;
    u32_vec symbols;
    char **names;
};

/* Adds a frame without its `name`, which name_frames() sets later. */
static void add_frame(struct batch *batch, struct source_frame source)
{
    struct address_names *names = batch->names;
    uint32_t symbol = intern_text(&names->strings, source.symbol ? source.symbol : "");
    vec_push(&batch->symbol_of_frame, symbol);
    vec_push(&names->frames, {NULL, intern_get(&names->strings, symbol),
                              intern_copy(&names->strings, source.file ? source.file : ""),
                              source.line, source.start_line});
}

static void demangle_some(void *context, size_t job, size_t worker)
{
    (void)worker;
    struct demangling *self = context;
    for (size_t i = job * SYMBOLS_IN_A_JOB;
         i < MIN((job + 1) * SYMBOLS_IN_A_JOB, self->symbols.len); i++)
        self->names[i] = demangle(intern_get(self->strings, self->symbols.at[i]));
}

static void name_frames(struct address_names *names, const u32_vec *symbol_of_frame)
{
    struct demangling self = {.strings = &names->strings};
    while (names->demangled.len < names->strings.entries.len)
        vec_push(&names->demangled, NONE);
    vec_each (symbol, symbol_of_frame) {
        if (vec_at(&names->demangled, *symbol) != NONE)
            continue;
        names->demangled.at[*symbol] = *symbol;
        vec_push(&self.symbols, *symbol);
    }
    self.names = alloc_zeroed(self.symbols.len, sizeof *self.names);
    parallel_for((self.symbols.len + SYMBOLS_IN_A_JOB - 1) / SYMBOLS_IN_A_JOB, demangle_some,
                 &self);
    for (size_t i = 0; i < self.symbols.len; i++) {
        vec_at(&names->demangled, self.symbols.at[i]) = intern_text(&names->strings, self.names[i]);
        alloc_free(self.names[i]);
    }
    for (size_t i = 0, first = names->frames.len - symbol_of_frame->len; i < symbol_of_frame->len;
         i++)
        vec_at(&names->frames, first + i).name =
            intern_get(&names->strings, vec_at(&names->demangled, symbol_of_frame->at[i]));
    alloc_free(self.names);
    vec_free(&self.symbols);
}

static void add_address(void *context, size_t index, const struct source_frame *frames,
                        size_t count)
{
    struct batch *batch = context;
    struct address_names *names = batch->names;
    uint32_t first = (uint32_t)names->frames.len;
    const char *symbol = batch->symbols[index].name;
    for (size_t i = 0; i < count; i++) {
        struct source_frame frame = frames[i];
        /* For the outermost frame, prefer the symbol table's mangled name. In gcc's DWARF, C++
         * functions of internal linkage have no mangled name, and constructors have one that is in
         * no symbol table. */
        if (i + 1 == count && symbol && (!frame.symbol || is_mangled(symbol)))
            frame.symbol = symbol;
        add_frame(batch, frame);
    }
    *map_at(&names->span_of_address, batch->addresses->at[index]) = (uint32_t)names->spans.len;
    vec_push(&names->spans, key_pair(first, (uint32_t)count));
}

struct frames address_names_get(const struct address_names *names, uint64_t address)
{
    uint32_t index = map_get(&names->span_of_address, address);
    uint64_t span = index == NONE ? 0 : names->spans.at[index];
    return (uint32_t)span ? (struct frames){names->frames.at + (span >> 32), (uint32_t)span}
                          : (struct frames){0};
}

u64_vec address_names_missing(const struct address_names *names, const u64_vec *addresses)
{
    u64_vec missing = {0};
    vec_each (address, addresses)
        if (map_get(&names->span_of_address, *address) == NONE)
            vec_push(&missing, *address);
    sort_unique(&missing);
    return missing;
}

void address_names_add(struct address_names *names, const u64_vec *addresses,
                       struct name_sources sources)
{
    AUTO_FREE struct symbol *symbols = alloc_zeroed(addresses->len, sizeof *symbols);
    struct batch batch = {names, addresses, symbols, {0}};
    for (size_t i = 0; i < sources.symtab_count; i++)
        symtab_lookup(&sources.symtabs[i], SYMBOLS_OF_CODE, addresses->at, addresses->len, symbols);
    if (sources.dwarf)
        debug_info_lookup(sources.dwarf, addresses, add_address, &batch);
    for (size_t i = 0; i < addresses->len; i++)
        if (map_get(&names->span_of_address, addresses->at[i]) == NONE)
            add_address(&batch, i, &(struct source_frame){0}, symbols[i].name ? 1 : 0);
    name_frames(names, &batch.symbol_of_frame);
    vec_free(&batch.symbol_of_frame);
}

void address_names_free(struct address_names *names)
{
    intern_free(&names->strings);
    vec_free(&names->demangled);
    vec_free(&names->frames);
    vec_free(&names->spans);
    map_free(&names->span_of_address);
}
