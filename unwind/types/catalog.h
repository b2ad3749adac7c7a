/* Where a binary's DWARF has each variable and each type's definition. One pass on all processors
 * notes their places, and reads nothing else of them. */
#pragma once

#include "unwind/dwarf/debug_units.h"
#include "unwind/types/variable.h"

struct catalog;

struct type_key {
    const char *name;   /* with its scopes */
    uint64_t arguments; /* see template_fingerprint */
    bool may_be_alias;
};

struct catalog *catalog_open(struct debug_info *info);
void catalog_close(struct catalog *catalog);

/* False too if there are several of this name that differ. With `or_alias`, a typedef will do. */
bool catalog_find_type(struct catalog *catalog, struct type_key key, Dwarf_Die *found);

/* Steps through the variables that start at or before an address, the nearest first. `position`
 * starts at 0. */
bool catalog_next_variable(struct catalog *catalog, uint64_t address, bool is_thread_local,
                           size_t *position, Dwarf_Die *found);

/* Replaces `pieces`. False if the variable has no fixed place. */
bool variable_locate(Dwarf_Die *variable, bool *is_thread_local, piece_vec *pieces);
