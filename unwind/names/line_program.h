/* DWARF line programs, versions 2 to 5.
 *
 * libdw stores and sorts every row of a unit, and so mixes the rows of code that the linker dropped
 * with those of live code. This runs the program once past sorted addresses, and keeps no rows. */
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
    uint64_t program; /* the offset of the one that has it */
};

/* Fills `table`, which starts as zeros, and the missing row of each address that the program
 * covers. False if its header is damaged. */
bool lines_lookup(const struct debug_image *image, uint64_t offset, const char *build_folder,
                  const u64_vec *addresses, struct line_row *rows, struct line_table *table);

/* The same for each program in turn, for as long as the image is busy with its units. */
void lines_look_ahead(const struct debug_image *image, const u64_vec *addresses,
                      struct line_row *rows);

/* Null for a number that the table does not have. */
const char *line_table_path(struct line_table *table, uint64_t file);
void line_table_free(struct line_table *table);
