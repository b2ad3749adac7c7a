/* Warnings about the file that a module's names come from. */
#pragma once

#include "base/notes.h"
#include "unwind/files/binary_cache.h"

/* Adds a note if the module's binary is missing, was chosen over another, cannot be verified, or
 * has unusable DWARF. binary_cache_match() must have been called for the module. */
void module_notes_add(note_vec *notes, const struct modules *modules, const struct module *module);

/* Returns whether the path is that of the dynamic linker, libc, libpthread, libgcc or libstdc++.
 * Every profile has a few frames in these, and they are usually stripped, so that is not worth a
 * warning. */
bool path_is_system_runtime(const char *path);
