#pragma once

#include "unwind/dwarf/debug_units.h"

/* The unit that describes a link-time address, or null. It lasts until the next call. */
const struct unit_range *unit_index_find(struct debug_info *info, uint64_t address);
