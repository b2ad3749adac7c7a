/* The inside of struct debug_info, and helpers for all readers of DWARF. Nothing outside unwind/
 * includes this. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/parallel.h"
#include "base/vec.h"
#include "unwind/dwarf/debug_image.h"
#include "unwind/dwarf/debug_info.h"
#include "unwind/dwarf/split_units.h"

/* One worker's handles. libdw's handles cannot be shared between threads, but the bytes behind them
 * can. */
struct debug_reader {
    Elf *elf, *shared_elf;
    Dwarf *dwarf, *shared_dwarf;
};

struct unit_range {
    struct range range;
    Dwarf_Off unit; /* the offset of the unit's header */
};

struct debug_info {
    struct debug_image image, shared;
    struct debug_reader readers[MAX_WORKERS];
    VEC(struct unit_range) ranges; /* the index of unit_index.h */
    bool indexed, lacks_split_files, is_damaged;
    struct split_units split;
};

/* Returns the libdw handle of this worker, opening it on first use, or null if libdw refuses the
 * file. `worker` is 0 outside parallel_for(). */
Dwarf *debug_info_reader(struct debug_info *info, size_t worker);

/* Sets `entry` to the top DIE of the unit whose header is at offset `unit`. Returns false if there
 * is none. */
bool unit_entry(struct debug_info *info, size_t worker, Dwarf_Off unit, Dwarf_Die *entry);

/* Sets `content` to the DIE that holds the unit's content: `unit` itself, or its split unit in a
 * .dwo file. Returns false if that file is not found. */
bool unit_content(struct debug_info *info, size_t worker, Dwarf_Die *unit, Dwarf_Die *content);

/* Returns whether the link-time `address` is in the file's code. A linker leaves the DWARF of code
 * that it has dropped at address 0 or near it. */
bool is_live_code(const struct elf_file *file, uint64_t address);

/* These read the attribute `name` of a DIE, also through DW_AT_abstract_origin and
 * DW_AT_specification. If it is missing, they return null, `otherwise` or false. */
static inline const char *die_text(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static inline uint64_t die_number(Dwarf_Die *die, unsigned name, uint64_t otherwise)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value) ? otherwise : value;
}

static inline bool die_follow(Dwarf_Die *die, unsigned name, Dwarf_Die *result)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, name, &attribute), result);
}

static inline bool tag_is_aggregate(int tag)
{
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}
