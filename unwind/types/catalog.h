/* An index of where a binary's DWARF has each variable with a fixed address and each type's
 * definition. One parallel pass records their offsets, and reads nothing else of them. */
#pragma once

#include "unwind/dwarf/debug_units.h"
#include "unwind/types/variable.h"

struct catalog;

struct type_key {
    const char *name;   /* qualified, such as "shop::Order" */
    uint64_t arguments; /* from template_fingerprint(), or 0 */
    bool may_be_alias;  /* a typedef or a base type will do if there is no class */
};

/* Indexes all of `info`, which must be complete and must outlive the catalog. */
struct catalog *catalog_open(struct debug_info *info);

/* Frees the catalog, which may be null. */
void catalog_close(struct catalog *catalog);

/* Sets `found` to the type's definition. Returns false if there is none, or if several types of
 * this name differ in size. */
bool catalog_find_type(struct catalog *catalog, struct type_key key, Dwarf_Die *found);

/* Sets `found` to the next variable that starts at or below the link-time `address`, nearest first.
 * For a thread-local variable, `address` is an offset in the TLS block. `*position` must start at
 * 0. Returns false when none is left. */
bool catalog_next_variable(struct catalog *catalog, uint64_t address, bool is_thread_local,
                           size_t *position, Dwarf_Die *found);

/* Replaces `pieces` by where the variable's bytes are, and sets `*is_thread_local`. Returns false
 * if the variable has no fixed address. */
bool variable_locate(Dwarf_Die *variable, bool *is_thread_local, piece_vec *pieces);
