/* Finds the namespaces and classes around a DIE. DWARF has no link from a child to its parent, so
 * the search goes down from the unit, and caches the children of each scope that it passes. */
#pragma once

#include "base/intern.h"
#include "unwind/dwarf/debug_units.h"

#define ANONYMOUS_NAMESPACE "(anonymous namespace)"

typedef VEC(Dwarf_Die) die_vec;

/* The cache. It starts as all zeros, and points into the DWARF. */
struct scopes {
    struct map list_of_parent;
    VEC(die_vec) lists;
    /* The names that scopes_own_name() has built, and the depth of its recursion. */
    struct map spelling_of_entry;
    struct intern spellings;
    unsigned depth;
};

void scopes_free(struct scopes *scopes);

/* Returns the DIE's unqualified name, with any template arguments that the compiler left out of it,
 * or null if it has no name. The string stays valid until `scopes` is freed. */
const char *scopes_own_name(struct scopes *scopes, Dwarf_Die *die);

/* Returns `name`, the DIE's own name, with the scopes around the DIE, such as "shop::Order". The
 * caller frees the string. */
char *scopes_qualify(struct scopes *scopes, Dwarf_Die *die, const char *name);

/* Sets `found` to the class in `unit` that has this qualified name, as the demangler spells it.
 * Returns false if there is none. */
bool scopes_find_class(struct scopes *scopes, Dwarf_Die *unit, const char *name, Dwarf_Die *found);

/* Returns the length of a qualified name up to its first "::" outside brackets. */
size_t scopes_first_part(const char *name);
