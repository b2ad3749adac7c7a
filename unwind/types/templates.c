#include "unwind/types/templates.h"

#include "base/text.h"

enum { MAX_DEPTH = 24, MAX_NAME_BYTES = 4096, MAX_ENTRIES_HASHED = 256 };

static bool is_parameter(int tag)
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
           is_parameter(dwarf_tag(&child)) && dwarf_diecu(die, &unit, NULL, NULL) &&
           dwarf_srclang(&unit) != DW_LANG_Rust;
}

/* A new string, for the type of `owner`. */
static char *spell_type(struct scopes *scopes, Dwarf_Die *owner)
{
    Dwarf_Die die;
    if (!die_follow(owner, DW_AT_type, &die))
        return text_copy("void");
    die_follow(&die, DW_AT_signature, &die);
    int tag = dwarf_tag(&die);
    if (scopes->depth >= MAX_DEPTH || tag == DW_TAG_subroutine_type)
        return text_copy(tag == DW_TAG_subroutine_type ? "(function)" : "...");
    scopes->depth++;
    const char *own = tag == DW_TAG_typedef ? NULL : template_spell(scopes, &die);
    AUTO_FREE char *inner = own ? scopes_qualify(scopes, &die, own) : spell_type(scopes, &die);
    scopes->depth--;
    return text_format("%s%s%s", tag == DW_TAG_const_type ? "const " : "", inner,
                       tag == DW_TAG_pointer_type     ? "*"
                       : tag == DW_TAG_reference_type ? "&"
                       : tag == DW_TAG_array_type     ? "[]"
                                                      : "");
}

static void spell_arguments(struct scopes *scopes, Dwarf_Die *parent, char **list)
{
    Dwarf_Die die;
    for (bool more = !dwarf_child(parent, &die);
         more && is_parameter(dwarf_tag(&die)) && strlen(*list) < MAX_NAME_BYTES;
         more = !dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        AUTO_FREE char *type =
            tag == DW_TAG_template_type_parameter ? spell_type(scopes, &die) : NULL;
        if (type)
            text_append(list, ", ", "%s", type);
        else if (tag == DW_TAG_template_value_parameter)
            text_append(list, ", ", "%lld", (long long)die_number(&die, DW_AT_const_value, 0));
        else if (tag == DW_TAG_GNU_template_parameter_pack && dwarf_tag(parent) != tag)
            spell_arguments(scopes, &die, list);
    }
}

const char *template_spell(struct scopes *scopes, Dwarf_Die *die)
{
    if (!template_lacks_arguments(die))
        return dwarf_diename(die);
    uint32_t known = map_get(&scopes->spelling_of_entry, (uintptr_t)die->addr);
    if (known != NONE)
        return intern_get(&scopes->spellings, known);
    /* An argument may be a class that is nested in this one. */
    *map_at(&scopes->spelling_of_entry, (uintptr_t)die->addr) =
        intern_text(&scopes->spellings, dwarf_diename(die));
    AUTO_FREE char *list = text_copy("");
    spell_arguments(scopes, die, &list);
    AUTO_FREE char *name = text_format("%s<%.*s>", dwarf_diename(die), MAX_NAME_BYTES, list);
    known = intern_text(&scopes->spellings, name);
    *map_at(&scopes->spelling_of_entry, (uintptr_t)die->addr) = known;
    return intern_get(&scopes->spellings, known);
}

static uint64_t hash_entry(Dwarf_Die *die, unsigned *budget)
{
    Dwarf_Die next;
    if (!*budget)
        return 0;
    --*budget;
    int tag = dwarf_tag(die);
    const char *name = is_parameter(tag) ? NULL : dwarf_diename(die);
    uint64_t hash = name ? hash_bytes(name, strlen(name))
                         : hash_word((uint64_t)tag + die_number(die, DW_AT_const_value, 0));
    if (!name && die_follow(die, DW_AT_type, &next))
        hash += hash_entry(&next, budget);
    for (bool more =
             (is_parameter(tag) || template_lacks_arguments(die)) && !dwarf_child(die, &next);
         more && *budget && is_parameter(dwarf_tag(&next)); more = !dwarf_siblingof(&next, &next))
        hash = hash_word(hash) + hash_entry(&next, budget);
    return hash_word(hash);
}

uint64_t template_fingerprint(Dwarf_Die *die)
{
    return template_lacks_arguments(die) ? hash_entry(die, &(unsigned){MAX_ENTRIES_HASHED}) : 0;
}
