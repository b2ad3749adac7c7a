/* With -gsimple-template-names, the name of a template's instance lacks its arguments, and only
 * the entry's children tell one instance from another. */
#pragma once

#include "unwind/types/scopes.h"

bool template_lacks_arguments(Dwarf_Die *die);

/* The entry's own name, with any arguments; null if it has no name. It lasts as long as `scopes`.
 */
const char *template_spell(struct scopes *scopes, Dwarf_Die *die);

/* Equal for a declaration and its definition, and 0 unless the name lacks its arguments. It serves
 * several threads at once. */
uint64_t template_fingerprint(Dwarf_Die *die);
