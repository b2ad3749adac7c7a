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
    struct debug_section *unfinished; /* null once all is unpacked */
};

bool debug_image_open(struct debug_image *image, const struct elf_file *file,
                      enum debug_extent extent);
void debug_image_close(struct debug_image *image);

/* A new handle, for one thread. */
Elf *debug_image_elf(const struct debug_image *image);

/* Until this, no unit may be read that was not reached. False if a section is damaged. Handles that
 * have read beyond what was reached are of no more use. */
bool debug_image_finish(struct debug_image *image);
/* Whether that would have to wait for another thread. The line programs are whole meanwhile. */
bool debug_image_is_busy(const struct debug_image *image);
/* For one that is unfinished, these unpack it up to the end of a unit, and of a line program. False
 * if it had better be finished. */
bool debug_image_reach_unit(struct debug_image *image, uint64_t unit);
bool debug_image_reach_lines(struct debug_image *image, uint64_t offset);
