/* Reads the dynamic linker's list of the modules that it has loaded. */
#pragma once

#include "target/target.h"

/* For a core that has no NT_FILE note: finds the program and its libraries by their ELF headers,
 * gives their mappings a path and an offset, and adds a note. `program_name` is the address of the
 * name that the program was started by (AT_EXECFN), or 0. */
void link_map_name_mappings(struct target *target, uint64_t program_name);

/* Where the C library keeps one module's thread-local variables. */
struct tls_place {
    uint64_t offset; /* l_tls_offset: from the thread pointer if the block is static, or else 0 */
    uint64_t number; /* l_tls_modid: its index in a thread's DTV; 0 if it was not found */
};

/* Looks up the module that was loaded with `bias`. `dynamic` is the address of the main program's
 * dynamic section, and `image` is the run-time range of the module's PT_TLS segment. The result is
 * all zeros if the module is not found. With `is_musl`, it has only a number. */
struct tls_place link_map_find_tls(const struct memory *memory, uint64_t dynamic, uint64_t bias,
                                   struct range image, bool is_musl);
