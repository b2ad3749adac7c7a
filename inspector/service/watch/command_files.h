/* Finds the programs and libraries that a command is likely to load. `watch -- CMD` looks in them
 * for the allocator, to learn how to turn on its profiler before the command starts. */
#pragma once

#include "unwind/elf/elf_file.h"

typedef VEC(struct elf_file *) elf_file_vec;

/* Appends to `files` the command's own program, any program that its arguments or its script name,
 * and the libraries that the dynamic loader lists for those under the present LD_PRELOAD. `command`
 * ends with null. None of the programs is run, and files that cannot be opened are skipped. */
void command_files_find(char *const *command, elf_file_vec *files);

/* Closes the files and frees the vector. */
void command_files_free(elf_file_vec *files);
