/* The opened DWARF of one binary. */
#pragma once

#include "unwind/elf/elf_file.h"

struct debug_info;

/* One of its entries, for those who do not see libdw. */
struct debug_entry {
    void *bytes, *unit;
};

/* Names and types need less than the layout of stack frames does. With the first, only addresses
 * can be looked up, and the units are unpacked only as far as they need. */
enum debug_extent { DEBUG_ADDRESSES, DEBUG_NAMES, DEBUG_FRAMES_TOO };

/* Steps through the files that may be the .dwo file of this name, then gives null. `position`
 * starts at 0. Calls never overlap. */
struct split_finder {
    struct elf_file *(*next)(void *context, const char *name, const char *build_folder,
                             size_t *position);
    void *context;
};

/* `shared` is the dwz file, or null. Both files must outlive the result, which is null if the
 * DWARF cannot be read. */
struct debug_info *debug_info_open(const struct elf_file *file, const struct elf_file *shared,
                                   struct split_finder finder, enum debug_extent extent);
/* Must come before any use but the lookup of addresses. It makes one of DEBUG_ADDRESSES as good as
 * one of DEBUG_NAMES. */
void debug_info_complete(struct debug_info *info);
void debug_info_close(struct debug_info **info);

/* What lookups have run into so far, to follow a module's name; null if nothing. */
const char *debug_info_problem(const struct debug_info *info);
