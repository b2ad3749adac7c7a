#include "unwind/names/address_names.h"

#include "base/sort.h"
#include "unwind/names/demangle.h"
#include "unwind/names/source_frames.h"

struct batch {
    struct address_names *names;
    const u64_vec *addresses;
    const struct symbol *symbols;
};

static void add_frame(struct address_names *names, struct source_frame source)
{
    uint32_t symbol = intern_text(&names->strings, source.symbol ? source.symbol : "");
    const char *system_name = intern_get(&names->strings, symbol);
    while (names->demangled.len <= symbol)
        vec_push(&names->demangled, NONE);
    if (names->demangled.at[symbol] == NONE) {
        AUTO_FREE char *name = demangle(system_name);
        names->demangled.at[symbol] = intern_text(&names->strings, name);
    }
    vec_push(&names->frames, {intern_get(&names->strings, names->demangled.at[symbol]), system_name,
                              intern_copy(&names->strings, source.file ? source.file : ""),
                              source.line, source.start_line});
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
        /* gcc gives C++ functions of internal linkage no mangled name, and constructors one that
         * is in no symbol table. */
        if (i + 1 == count && symbol && (!frame.symbol || is_mangled(symbol)))
            frame.symbol = symbol;
        add_frame(names, frame);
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
    struct batch batch = {names, addresses, symbols};
    for (size_t i = 0; i < sources.symtab_count; i++)
        symtab_lookup(&sources.symtabs[i], SYMBOLS_OF_CODE, addresses->at, addresses->len, symbols);
    if (sources.dwarf)
        debug_info_lookup(sources.dwarf, addresses->at, addresses->len, add_address, &batch);
    for (size_t i = 0; i < addresses->len; i++)
        if (map_get(&names->span_of_address, addresses->at[i]) == NONE)
            add_address(&batch, i, &(struct source_frame){0}, symbols[i].name ? 1 : 0);
}

void address_names_free(struct address_names *names)
{
    intern_free(&names->strings);
    vec_free(&names->demangled);
    vec_free(&names->frames);
    vec_free(&names->spans);
    map_free(&names->span_of_address);
}
