/* With -gsimple-template-names, the name of a template's instance lacks its arguments. Only the
 * children of its DIE then tell one instance from another. */
#pragma once

#include "unwind/dwarf/debug_units.h"

/* Returns whether `tag` is that of any kind of template parameter. */
bool template_is_parameter(int tag);

/* Returns whether `die` is a C++ class template's instance whose name lacks its arguments. */
bool template_lacks_arguments(Dwarf_Die *die);

/* Returns a hash of the arguments that the name lacks, or 0 if it lacks none. A declaration and its
 * definition get the same hash. Several threads may call this at once. */
uint64_t template_fingerprint(Dwarf_Die *die);
