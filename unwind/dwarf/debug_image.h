/* The DWARF sections of one file, prepared for libdw.
 *
 * Given the file itself, libdw decompresses every debug section, one after another, and opens
 * whatever dwz file a link names. Where either could happen, libdw instead gets a copy in memory
 * with just the sections that are needed. That copy is "unfinished" while parts of it are still
 * compressed. */
#pragma once

#include "unwind/dwarf/debug_info.h"

struct debug_image {
    const struct elf_file *file;
    struct bytes copy; /* empty if libdw can read the file as it is */
    struct bytes line, line_str, str, aranges;
    struct debug_section *unfinished; /* the sections of the copy; null once all are decompressed */
};

/* Prepares the sections that `extent` needs. `file` must outlive the image. Returns false if a
 * section is damaged or there is no memory. Call debug_image_close() in either case. */
bool debug_image_open(struct debug_image *image, const struct elf_file *file,
                      enum debug_extent extent);

/* Frees the copy. All handles from debug_image_elf() must have been closed. */
void debug_image_close(struct debug_image *image);

/* Returns a new libelf handle for one thread, or null. The caller closes it with elf_end(). */
Elf *debug_image_elf(const struct debug_image *image);

/* Decompresses the rest of the image. Until then, only the units that debug_image_reach_unit() has
 * reached may be read. A libdw handle that has read further must be opened anew. Returns false, and
 * zeroes the copy, if a section is damaged. */
bool debug_image_finish(struct debug_image *image);

/* Returns whether another thread is still decompressing .debug_info. The line programs can be read
 * meanwhile. */
bool debug_image_is_busy(const struct debug_image *image);

/* For an unfinished image, these decompress just enough to read the unit, or the line program, at
 * the given offset. If they return false, the caller must use debug_image_finish() instead. */
bool debug_image_reach_unit(struct debug_image *image, uint64_t unit);
bool debug_image_reach_lines(struct debug_image *image, uint64_t offset);
