/* The dynamic linker's list of what it loaded. */
#pragma once

#include "target/target.h"

/* Finds the programs and libraries of a core that has no NT_FILE note, with the help of their ELF
 * headers. `program_name` is the address of the name that the program was started by, or 0. */
void link_map_name_mappings(struct target *target, uint64_t program_name);

/* Where glibc keeps one module's thread-local variables. */
struct tls_place {
    uint64_t offset; /* from the thread pointer, if the block is static; otherwise 0 */
    uint64_t number; /* in each thread's vector of blocks; 0 if the module was not found */
};

/* `dynamic` is the address of the main program's dynamic section, and `image` is the module's. */
struct tls_place link_map_find_tls(const struct memory *memory, uint64_t dynamic, uint64_t bias,
                                   struct range image);
