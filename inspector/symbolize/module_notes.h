/* Warnings about the file that a module's names come from. */
#pragma once

#include "base/notes.h"
#include "unwind/files/binary_cache.h"

/* For a module whose binary has been looked for: that there is none, or what is doubtful of it. */
void module_notes_add(note_vec *notes, const struct modules *modules, const struct module *module);

/* Every profile has a few frames in these, and they are always stripped, which is no news. */
bool path_is_system_runtime(const char *path);
