/* The private data behind a `struct type`, which type_table.c and type_members.c share. */
#pragma once

#include "unwind/dwarf/debug_units.h"
#include "unwind/types/type_table.h"

enum { MAX_NESTING = 32 };

struct record {
    struct type type; /* must come first, so that the pointers convert */
    struct type_table *table;
    struct debug_info *info;
    Dwarf_Die die, alias; /* the second is the typedef that names an unnamed type */
    char *name;
    struct record *target;
    bool has_members;
    member_vec members;
    uint64_t alignment;
};

/* Returns the record for the DW_AT_type of `owner`, or that of void if it has none. `depth` counts
 * the recursion, and starts at 0. */
struct record *record_follow(struct type_table *table, struct debug_info *info, Dwarf_Die *owner,
                             unsigned depth);
