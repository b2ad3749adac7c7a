/* Finds the compilation unit that describes an address. */
#pragma once

#include "unwind/dwarf/debug_units.h"

/* Returns the unit for a link-time address, or null. The index is built on first use and rebuilt
 * after the first miss, so the result is valid only until the next call. */
const struct unit_range *unit_index_find(struct debug_info *info, uint64_t address);
