/* Lists the functions of a unit that have code.
 *
 * In C++ they are a few DIEs in a thousand, and libdw takes a lock and decodes an abbreviation to
 * step over each of the others. This reader asks libdw about each abbreviation once, and steps over
 * the DIEs itself. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

/* Calls `visit` for each function until it returns false. Functions that are defined inside a type
 * or another function may be found only by a second pass, which visits the others again. Returns
 * false if the unit is damaged. */
bool unit_each_function(Dwarf_Die *unit, bool (*visit)(void *context, Dwarf_Die *function),
                        void *context);
