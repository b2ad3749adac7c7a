/* The programs and libraries that a command is likely to load. */
#pragma once

#include "unwind/elf/elf_file.h"

typedef VEC(struct elf_file *) elf_file_vec;

/* Its own program, any that its arguments or its script name, and what their loaders list for them
 * under the present LD_PRELOAD. None of them is run. */
void command_files_find(char *const *command, elf_file_vec *files);
void command_files_free(elf_file_vec *files);
