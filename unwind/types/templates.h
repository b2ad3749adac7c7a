/* With -gsimple-template-names, the name of a template's instance lacks its arguments, and only
 * the entry's children tell one instance from another. */
#pragma once

#include "unwind/dwarf/debug_units.h"

bool template_is_parameter(int tag);
bool template_lacks_arguments(Dwarf_Die *die);

/* Equal for a declaration and its definition, and 0 unless the name lacks its arguments. It serves
 * several threads at once. */
uint64_t template_fingerprint(Dwarf_Die *die);
