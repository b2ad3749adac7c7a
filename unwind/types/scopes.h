/* The namespaces and classes around an entry. DWARF has no way up, so each scope that is passed on
 * the way down lists its children once. */
#pragma once

#include "base/intern.h"
#include "unwind/dwarf/debug_units.h"

#define ANONYMOUS_NAMESPACE "(anonymous namespace)"

typedef VEC(Dwarf_Die) die_vec;

struct scopes {
    struct map list_of_parent;
    VEC(die_vec) lists;
    /* The names that scopes_own_name has put together, and how deeply it is at work. */
    struct map spelling_of_entry;
    struct intern spellings;
    unsigned depth;
};

void scopes_free(struct scopes *scopes);

/* The entry's own name, with the arguments of a template that the compiler left out of it; null if
 * the entry has no name. It lasts as long as `scopes`. */
const char *scopes_own_name(struct scopes *scopes, Dwarf_Die *die);

/* A new string, such as "shop::Order". `name` is the entry's own. */
char *scopes_qualify(struct scopes *scopes, Dwarf_Die *die, const char *name);

/* Finds a class's entry in a unit by the name that the demangler gives. */
bool scopes_find_class(struct scopes *scopes, Dwarf_Die *unit, const char *name, Dwarf_Die *found);

/* The length of a qualified name up to its first "::" outside brackets. */
size_t scopes_first_part(const char *name);
