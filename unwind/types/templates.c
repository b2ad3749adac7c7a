#include "unwind/types/templates.h"

#include "base/intern.h"

enum { MAX_ENTRIES_HASHED = 256 };

bool template_is_parameter(int tag)
{
    return tag == DW_TAG_template_type_parameter || tag == DW_TAG_template_value_parameter ||
           tag == DW_TAG_GNU_template_parameter_pack || tag == DW_TAG_GNU_template_template_param;
}

/* clang lists the parameters first. Rust lists them for the variants of an enum too. */
bool template_lacks_arguments(Dwarf_Die *die)
{
    Dwarf_Die child, unit;
    const char *name = tag_is_aggregate(dwarf_tag(die)) ? dwarf_diename(die) : NULL;
    return name && !strchr(name, '<') && !dwarf_child(die, &child) &&
           template_is_parameter(dwarf_tag(&child)) && dwarf_diecu(die, &unit, NULL, NULL) &&
           dwarf_srclang(&unit) != DW_LANG_Rust;
}

static uint64_t hash_entry(Dwarf_Die *die, unsigned *budget)
{
    Dwarf_Die next;
    if (!*budget)
        return 0;
    --*budget;
    int tag = dwarf_tag(die);
    const char *name = template_is_parameter(tag) ? NULL : dwarf_diename(die);
    uint64_t hash = name ? hash_bytes(name, strlen(name))
                         : hash_word((uint64_t)tag + die_number(die, DW_AT_const_value, 0));
    if (!name && die_follow(die, DW_AT_type, &next))
        hash += hash_entry(&next, budget);
    for (bool more = (template_is_parameter(tag) || template_lacks_arguments(die)) &&
                     !dwarf_child(die, &next);
         more && *budget && template_is_parameter(dwarf_tag(&next));
         more = !dwarf_siblingof(&next, &next))
        hash = hash_word(hash) + hash_entry(&next, budget);
    return hash_word(hash);
}

uint64_t template_fingerprint(Dwarf_Die *die)
{
    return template_lacks_arguments(die) ? hash_entry(die, &(unsigned){MAX_ENTRIES_HASHED}) : 0;
}
