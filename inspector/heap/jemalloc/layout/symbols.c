#include "heap/jemalloc/layout/symbols.h"

#include "base/sort.h"
#include "base/text.h"

enum { MAX_NAMED_ROOTS = 256 };

static void add_root(void *context, const char *name, uint64_t address)
{
    struct named_roots *roots = context;
    struct named_root found = {.address = roots->bias + address, .name = name};
    /* Link-time optimization renames statics, as in bt2gctx.lto_priv.0. */
    found.root = layout_root_of_symbol(name, strcspn(name, "."), &found.prefix);
    if (found.root == ROOTS || roots->list.len == MAX_NAMED_ROOTS)
        return;
    vec_each (known, &roots->list)
        if (known->address == found.address)
            return;
    vec_push(&roots->list, found);
}

void named_roots_from_symbols(struct named_roots *roots, struct binary *binary)
{
    struct symtab table = binary_symtab(binary, SYMTAB_FULL);
    struct symbol symbol;
    for (size_t position = 0; symtab_next(&table, &position, &symbol);)
        if (symbol.type == STT_OBJECT && !starts_with(symbol.name, "_Z"))
            add_root(roots, symbol.name, symbol.address);
}

void named_roots_from_types(struct named_roots *roots, const struct types *types)
{
    types_each_variable(types, add_root, roots);
}

static bool has_prefixed(const struct named_roots *roots, enum root root)
{
    vec_each (found, &roots->list)
        if (found->root == root && found->prefix)
            return true;
    return false;
}

const struct named_root *named_roots_next_anchor(const struct named_roots *roots, size_t *position)
{
    /* Without the profiler a linker may drop opt_prof, but never the rtree. Only a prefixed name
     * counts, since the program may have a variable of the same bare name. */
    enum root wanted = has_prefixed(roots, ROOT_OPT_PROF) ? ROOT_OPT_PROF : ROOT_RTREE;
    while (*position < roots->list.len) {
        const struct named_root *found = &roots->list.at[(*position)++];
        if (found->root == wanted && found->prefix)
            return found;
    }
    return NULL;
}

void named_roots_fill(const struct named_roots *roots, const struct named_root *anchor,
                      struct layout *layout)
{
    for (enum root root = 0; root < ROOTS; root++) {
        AUTO_VEC u64_vec prefixed = {0}, bare = {0};
        vec_each (found, &roots->list) {
            if (found->root == root && !found->prefix && root <= ROOT_TDATAS_MTX)
                vec_push(&bare, found->address);
            else if (found->root == root && found->prefix == anchor->prefix &&
                     !strncmp(found->name, anchor->name, anchor->prefix))
                vec_push(&prefixed, found->address);
        }
        layout->root[root] = nearest(prefixed.len ? &prefixed : &bare, anchor->address);
    }
}

void symbols_public_prefixes(struct binary *binary, text_vec *prefixes)
{
    /* A linker may drop any of these, but hardly all. */
    static const char *const public_names[] = {"mallctl", "sdallocx", "malloc_stats_print"};
    for (unsigned kind = 0; kind < SYMTAB_KINDS; kind++) {
        struct symtab table = binary_symtab(binary, kind);
        struct symbol symbol;
        for (size_t position = 0; symtab_next(&table, &position, &symbol);)
            for (size_t i = 0; symbol.type == STT_FUNC && i < COUNT_OF(public_names); i++)
                if (ends_with(symbol.name, public_names[i]) && prefixes->len < MAX_NAMED_ROOTS)
                    vec_push(prefixes, text_copy_n(symbol.name,
                                                   strlen(symbol.name) - strlen(public_names[i])));
    }
}
