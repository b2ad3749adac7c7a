/* The DWARF of one file, made ready for libdw.
 *
 * Left alone, libdw inflates every debug section, one after another, and opens whatever dwz file a
 * link names. Where either could happen, it gets a copy of just the sections that are needed. */
#pragma once

#include "unwind/dwarf/debug_info.h"

struct debug_image {
    const struct elf_file *file;
    struct bytes copy; /* empty if libdw can read the file as it is */
    struct bytes line, line_str, str, aranges;
};

bool debug_image_open(struct debug_image *image, const struct elf_file *file,
                      enum debug_extent extent);
void debug_image_close(struct debug_image *image);

/* A new handle, for one thread. */
Elf *debug_image_elf(const struct debug_image *image);
