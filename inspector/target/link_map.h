/* Finds the programs and libraries of a core that has no NT_FILE note, from the ELF headers in its
 * memory and the dynamic linker's list of what it loaded. */
#pragma once

#include "target/target.h"

/* `program_name` is the address of the name that the program was started by, or 0. */
void link_map_name_mappings(struct target *target, uint64_t program_name);
