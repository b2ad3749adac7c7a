/* What the readers of DWARF share. Nothing outside unwind/ includes this. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/parallel.h"
#include "base/vec.h"
#include "unwind/dwarf/debug_image.h"
#include "unwind/dwarf/debug_info.h"
#include "unwind/dwarf/split_units.h"

/* libdw's handles cannot be shared between threads, but the bytes behind them can. */
struct debug_reader {
    Elf *elf, *shared_elf;
    Dwarf *dwarf, *shared_dwarf;
};

struct unit_range {
    struct range range;
    Dwarf_Off unit; /* the offset of its header */
};

struct debug_info {
    struct debug_image image, shared;
    struct debug_reader readers[MAX_WORKERS];
    VEC(struct unit_range) ranges;
    bool indexed, lacks_split_files, is_damaged;
    struct split_units split;
};

Dwarf *debug_info_reader(struct debug_info *info, size_t worker);

bool unit_entry(struct debug_info *info, size_t worker, Dwarf_Off unit, Dwarf_Die *entry);

/* The entry that holds a unit's content: the unit itself, or its other half in a .dwo file. */
bool unit_content(struct debug_info *info, size_t worker, Dwarf_Die *unit, Dwarf_Die *content);

/* Linkers leave the entries of code that they dropped at address 0 or near it. */
bool is_live_code(const struct elf_file *file, uint64_t address);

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
