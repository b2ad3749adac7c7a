/* The DWARF of one binary. A unit is read only when an address falls into it. */
#pragma once

#include <stdint.h>

#include "unwind/elf_file.h"

struct debug_info;

/* `shared` is the dwz file, or null. Both files must outlive the result, which is null if the
 * DWARF cannot be read. */
struct debug_info *debug_info_open(const struct elf_file *file, const struct elf_file *shared);
void debug_info_close(struct debug_info **info);

struct source_frame {
    const char *symbol; /* mangled where DWARF has that form; null if it has no name */
    const char *file;   /* null if unknown */
    uint32_t line, start_line;
};

/* Frames are innermost first, and last until the call returns. */
typedef void source_visitor(void *context, size_t index, const struct source_frame *frames,
                            size_t count);

/* Calls `visit` once for each of the sorted link-time addresses that DWARF knows. */
void debug_info_lookup(struct debug_info *info, const uint64_t *addresses, size_t count,
                       source_visitor *visit, void *context);

/* True once a lookup needed a .dwo file that could not be read. */
bool debug_info_lacks_split_files(const struct debug_info *info);
