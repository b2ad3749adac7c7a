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
    struct deferred *deferred; /* null unless .debug_info has yet to be unpacked whole */
};

bool debug_image_open(struct debug_image *image, const struct elf_file *file,
                      enum debug_extent extent);
void debug_image_close(struct debug_image *image);

/* A new handle, for one thread. */
Elf *debug_image_elf(const struct debug_image *image);

/* Unpacks .debug_info up to the end of the unit that has this offset; or all of it, where that is
 * no slower. False if it is damaged. Handles that have read beyond that point are of no more use.
 */
bool debug_image_reach(struct debug_image *image, uint64_t offset);
