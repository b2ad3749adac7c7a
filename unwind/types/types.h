/* Reads the layouts of C structs, and the addresses of globals, from the DWARF of a few source
 * files. */
#pragma once

#include "unwind/dwarf/debug_info.h"

struct types;

/* Reads the units whose file is named in `sources`, a list that ends with null, and that define the
 * struct `marker`. The result is never null, but may be empty. `info` must outlive it. */
struct types *types_open(struct debug_info *info, const char *const *sources, const char *marker);

/* Frees the types and sets `*types` to null. It may be null already. */
void types_close(struct types **types);

struct member {
    uint64_t offset, size;
    bool is_array;
};

/* Looks up a member of the struct with the tag `structure`. `path` is "member" or "outer.inner",
 * and the members of unnamed unions count as the struct's own. An empty path gives the struct
 * itself. Returns false if there is no such member, or it is a bit-field. */
bool types_member(const struct types *types, const char *structure, const char *path,
                  struct member *member);

/* Calls `visit` for each variable that has a fixed link-time address. */
void types_each_variable(const struct types *types,
                         void (*visit)(void *context, const char *name, uint64_t address),
                         void *context);
