/* The opened DWARF of one binary. This header hides libdw from the code outside unwind/. */
#pragma once

#include "unwind/elf/elf_file.h"

struct debug_info;

/* A reference to one DIE, which is valid while its debug_info is open. */
struct debug_entry {
    void *bytes, *unit;
};

/* How much of the DWARF is needed. The order matters: each value includes those before it.
 * DEBUG_ADDRESSES allows only lookups of addresses, and decompresses units as they are needed.
 * DEBUG_NAMES adds types and variables. DEBUG_FRAMES_TOO adds location lists and .debug_frame. */
enum debug_extent { DEBUG_ADDRESSES, DEBUG_NAMES, DEBUG_FRAMES_TOO };

/* Supplies the .dwo files of split DWARF. `next` returns each candidate for the file `name` in
 * turn, and then null; the caller closes each. `*position` starts at 0. Calls are never
 * concurrent. */
struct split_finder {
    struct elf_file *(*next)(void *context, const char *name, const char *build_folder,
                             size_t *position);
    void *context;
};

/* Opens the DWARF of `file`. `shared` is its dwz file, or null. Both files must outlive the result.
 * Returns null if the DWARF cannot be read. */
struct debug_info *debug_info_open(const struct elf_file *file, const struct elf_file *shared,
                                   struct split_finder finder, enum debug_extent extent);

/* Finishes decompressing. Call this before any use but the lookup of addresses. DWARF that was
 * opened for DEBUG_ADDRESSES is then as good as DWARF for DEBUG_NAMES. */
void debug_info_complete(struct debug_info *info);

/* Frees the DWARF and sets `*info` to null. It may be null already. */
void debug_info_close(struct debug_info **info);

/* Returns a static phrase for what has gone wrong in lookups so far, such as "its DWARF is
 * damaged", or null if nothing has. */
const char *debug_info_problem(const struct debug_info *info);
