/* Finds jemalloc's globals by name, in a module's symbol table and DWARF. */
#pragma once

#include "heap/jemalloc/layout/layout.h"
#include "unwind/files/binary.h"
#include "unwind/types/types.h"

struct named_root {
    enum root root;
    uint64_t address; /* at run time */
    const char *name; /* belongs to the binary */
    size_t prefix;    /* the length of the private namespace at the start of `name` */
};

/* Set `bias` to the module's load bias and zero the rest to begin. The owner frees `list`. */
struct named_roots {
    VEC(struct named_root) list;
    uint64_t bias;
};

/* Adds the globals that the binary's full symbol table names. */
void named_roots_from_symbols(struct named_roots *roots, struct binary *binary);

/* Adds the globals that DWARF names, except those that are listed already. */
void named_roots_from_types(struct named_roots *roots, const struct types *types);

/* Returns one global of each jemalloc in the module in turn, and null after the last. `*position`
 * must start at 0. */
const struct named_root *named_roots_next_anchor(const struct named_roots *roots, size_t *position);

/* Sets all of `layout->root` for the jemalloc that `anchor` belongs to. A global must have the
 * anchor's prefix, and among several the nearest is taken. One that is missing becomes 0. */
void named_roots_fill(const struct named_roots *roots, const struct named_root *anchor,
                      struct layout *layout);

/* Appends the prefix of each public jemalloc API in the binary, such as "", "je_" or "_rjem_". The
 * vector owns the strings, and may get duplicates. */
void symbols_public_prefixes(struct binary *binary, text_vec *prefixes);
