/* Finds the function that contains each address of a unit, and the calls that were inlined
 * there. */
#pragma once

#include "unwind/dwarf/debug_units.h"

struct call {
    uint32_t caller;    /* an index into the same vector; NONE if it was not inlined */
    const char *symbol; /* points into the DWARF; null if it has no name */
    uint32_t start_line;
    uint32_t call_file, call_line; /* where in the caller */
};

typedef VEC(struct call) call_vec;

/* Walks the unit once for all the sorted `addresses`, and appends to `calls`. `innermost` has an
 * element for each address, which must start as NONE and gets the index of its innermost call.
 * Returns false if a DIE could not be read.
 *
 * libdw's dwarf_getscopes() would walk the unit again for each address, and does not enter
 * namespaces. */
bool inlines_lookup(const struct elf_file *file, Dwarf_Die *unit, const u64_vec *addresses,
                    uint32_t *innermost, call_vec *calls);
