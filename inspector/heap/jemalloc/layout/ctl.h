/* What a stripped jemalloc's own file gives away. The tree behind mallctl() names each option, and
 * the first variable that an option's handler touches is the option. */
#pragma once

#include "base/vec.h"
#include "heap/jemalloc/layout/layout.h"
#include "unwind/elf/elf_file.h"

/* Fills the roots of options that the layout lacks. Of several, the nearest to `anchor` is taken.
 */
void ctl_find_roots(const struct elf_file *file, uint64_t bias, uint64_t anchor,
                    struct layout *layout);

/* A new vector: the link-time address of opt_prof in each jemalloc of the file. */
u64_vec ctl_list_opt_prof(const struct elf_file *file);
