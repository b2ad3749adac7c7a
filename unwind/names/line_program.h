/* Runs DWARF line programs, of versions 2 to 5.
 *
 * libdw stores and sorts every row of a unit, and so mixes the rows of code that the linker dropped
 * with those of live code. This reader runs the program once against sorted addresses, and stores
 * no rows. */
#pragma once

#include "base/vec.h"
#include "unwind/dwarf/debug_image.h"

struct line_file {
    const char *name;
    uint64_t folder;
    char *path; /* made on first use */
};

struct line_table {
    const char *build_folder;
    name_vec folders;
    VEC(struct line_file) files;
};

struct line_row {
    uint32_t file, line;
    bool found;
    uint64_t program; /* the offset of the line program that has the row */
};

/* Runs the line program at `offset`. `rows` has an element for each of the sorted `addresses`; each
 * that is not yet `found` is filled in if the program covers it. `table` must start as zeros, gets
 * the program's files, and is freed by the caller. Returns false if the program's header is
 * damaged. */
bool lines_lookup(const struct debug_image *image, uint64_t offset, const char *build_folder,
                  const u64_vec *addresses, struct line_row *rows, struct line_table *table);

/* Fills in `rows` from one line program after another, for as long as another thread is still
 * decompressing the units. This uses time that would otherwise be spent waiting. */
void lines_look_ahead(const struct debug_image *image, const u64_vec *addresses,
                      struct line_row *rows);

/* Returns the path of file number `file`, which belongs to the table, or null if there is no such
 * file. */
const char *line_table_path(struct line_table *table, uint64_t file);
void line_table_free(struct line_table *table);
