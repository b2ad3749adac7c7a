/* Struct layouts and global variables, from the DWARF of a few source files. */
#pragma once

#include "unwind/dwarf/debug_info.h"

struct types;

/* Reads the units whose file is named in `sources`, a list that ends with null, and that define the
 * struct `marker`. */
struct types *types_open(struct debug_info *info, const char *const *sources, const char *marker);
void types_close(struct types **types);

struct member {
    uint64_t offset, size;
    bool is_array;
};

/* `path` is "member" or "outer.inner"; members of unnamed unions count as the struct's own. An
 * empty path gives the struct itself. */
bool types_member(const struct types *types, const char *structure, const char *path,
                  struct member *member);

/* Calls `visit` for each variable that has a fixed link-time address. */
void types_each_variable(const struct types *types,
                         void (*visit)(void *context, const char *name, uint64_t address),
                         void *context);
