/* The opened DWARF of one binary. */
#pragma once

#include "unwind/elf/elf_file.h"

struct debug_info;

/* `shared` is the dwz file, or null. Both files must outlive the result, which is null if the
 * DWARF cannot be read. */
struct debug_info *debug_info_open(const struct elf_file *file, const struct elf_file *shared);
void debug_info_close(struct debug_info **info);

/* True once a lookup needed a .dwo file that could not be read. */
bool debug_info_lacks_split_files(const struct debug_info *info);
