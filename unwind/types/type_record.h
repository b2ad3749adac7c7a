/* What stands behind a `struct type`, for the two halves of type_table.h. */
#pragma once

#include "unwind/dwarf/debug_units.h"
#include "unwind/types/type_table.h"

enum { MAX_NESTING = 32 };

struct record {
    struct type type;
    struct type_table *table;
    struct debug_info *info;
    Dwarf_Die die, alias; /* the second is the typedef that names an unnamed type */
    char *name;
    struct record *target;
    bool has_members;
    member_vec members;
    uint64_t alignment;
};

/* The type of an entry; void if it has none. */
struct record *record_follow(struct type_table *table, struct debug_info *info, Dwarf_Die *owner,
                             unsigned depth);
