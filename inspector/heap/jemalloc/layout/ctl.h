/* Finds jemalloc's option variables in a stripped file. The ctl tree behind mallctl() has a named
 * node for each option, and the first variable that the node's handler touches is that option. */
#pragma once

#include "base/vec.h"
#include "heap/jemalloc/layout/layout.h"
#include "unwind/elf/elf_file.h"

/* Fills in the addresses of the options that `layout->root` lacks. `bias` is the module's load
 * bias. If the file holds several jemallocs, takes the one whose opt_prof is nearest to the
 * run-time address `anchor`. Options that are not found stay 0, as all do in a file without the
 * profiler. */
void ctl_find_roots(const struct elf_file *file, uint64_t bias, uint64_t anchor,
                    struct layout *layout);

/* Returns the link-time address of opt_prof for each jemalloc in the file. The caller frees the
 * vector. */
u64_vec ctl_list_opt_prof(const struct elf_file *file);
