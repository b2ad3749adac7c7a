/* jemalloc's globals by name, from a module's DWARF and symbol tables. */
#pragma once

#include "heap/jemalloc/layout/layout.h"
#include "unwind/files/binary.h"
#include "unwind/types/types.h"

struct named_root {
    enum root root;
    uint64_t address;
    const char *name; /* whose first `prefix` characters are the private namespace */
    size_t prefix;
};

struct named_roots {
    VEC(struct named_root) list;
    uint64_t bias;
};

void named_roots_from_symbols(struct named_roots *roots, struct binary *binary);
/* Adds nothing that the symbols gave already. */
void named_roots_from_types(struct named_roots *roots, const struct types *types);

/* One root for each jemalloc in the module. Null after the last; `position` starts at 0. */
const struct named_root *named_roots_next_anchor(const struct named_roots *roots, size_t *position);
/* Sets the roots of the jemalloc that `anchor` belongs to. */
void named_roots_fill(const struct named_roots *roots, const struct named_root *anchor,
                      struct layout *layout);

/* Adds what stands before "malloc" in each public name, such as "", "je_" or "_rjem_", as new
 * strings. */
void symbols_public_prefixes(struct binary *binary, text_vec *prefixes);
