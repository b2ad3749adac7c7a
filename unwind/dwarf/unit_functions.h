/* The functions of a unit that have code.
 *
 * In C++ they are a few entries in a thousand, and libdw takes a lock and decodes an abbreviation
 * to step over each of the others. This asks libdw about each abbreviation once. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

/* Calls `visit` until it returns false. Those that are defined inside a type or another function
 * may come last, after all the others and mixed with them again. False if the unit is damaged. */
bool unit_each_function(Dwarf_Die *unit, bool (*visit)(void *context, Dwarf_Die *function),
                        void *context);
