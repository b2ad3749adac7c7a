/* Which function, and which calls inlined into it, hold each address of a unit. */
#pragma once

#include "unwind/dwarf/debug_units.h"

struct call {
    uint32_t caller; /* NONE for a function that was not inlined */
    const char *symbol;
    uint32_t start_line;
    uint32_t call_file, call_line; /* where in the caller */
};

typedef VEC(struct call) call_vec;

/* Walks the unit once for all the sorted addresses. `innermost` gets an index into `calls` for
 * each, or NONE. dwarf_getscopes would walk it for each address, and skip namespaces. False if an
 * entry could not be read. */
bool inlines_lookup(const struct elf_file *file, Dwarf_Die *unit, const u64_vec *addresses,
                    uint32_t *innermost, call_vec *calls);
