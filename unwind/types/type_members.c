/* The part of type_table.h that looks inside a type. */
#include "unwind/types/scopes.h"
#include "unwind/types/type_record.h"

enum { MAX_MEMBERS = 1 << 14, MAX_ALIGNMENT = 1 << 16 };

/* Sets the member's offset. The location of a virtual base is the expression "dup, deref, N, minus,
 * deref, plus", and N becomes its `value`. */
static void place_member(Dwarf_Die *die, struct type_member *member)
{
    Dwarf_Attribute location;
    Dwarf_Op *steps;
    size_t count;
    if (!dwarf_attr(die, DW_AT_data_member_location, &location) ||
        !dwarf_formudata(&location, &member->offset))
        return;
    if (dwarf_getlocation(&location, &steps, &count) || (count != 1 && count != 6))
        member->offset = UINT64_MAX;
    else if (count == 1)
        member->offset = steps->number;
    else {
        bool is_literal = steps[2].atom >= DW_OP_lit0 && steps[2].atom <= DW_OP_lit31;
        member->role = MEMBER_VIRTUAL_BASE;
        member->value = is_literal ? (uint64_t)steps[2].atom - DW_OP_lit0 : steps[2].number;
    }
}

static void add_member(struct record *record, Dwarf_Die *die, enum member_role role, uint64_t value)
{
    const char *name = dwarf_diename(die);
    struct type_member member = {name ? name : "",
                                 &record_follow(record->table, record->info, die, 0)->type, 0,
                                 value, dwarf_hasattr(die, DW_AT_bit_size) ? MEMBER_BITS : role};
    place_member(die, &member);
    if (member.offset <= record->type.size && record->members.len < MAX_MEMBERS)
        vec_push(&record->members, member);
}

static void add_variants(struct record *record, Dwarf_Die *part)
{
    Dwarf_Die die, member;
    if (die_follow(part, DW_AT_discr, &die))
        add_member(record, &die, MEMBER_TAG, 0);
    for (bool more = !dwarf_child(part, &die); more; more = !dwarf_siblingof(&die, &die)) {
        Dwarf_Attribute attribute;
        Dwarf_Block wide;
        if (dwarf_tag(&die) != DW_TAG_variant || dwarf_child(&die, &member))
            continue;
        uint64_t value = 0;
        bool has_value = dwarf_attr(&die, DW_AT_discr_value, &attribute);
        if (has_value && dwarf_formudata(&attribute, &value) && !dwarf_formblock(&attribute, &wide))
            memcpy(&value, wide.data, MIN(wide.length, sizeof value));
        add_member(record, &member, has_value ? MEMBER_VARIANT : MEMBER_LAST_VARIANT, value);
    }
}

const member_vec *type_members(const struct type *type)
{
    struct record *record = (struct record *)type;
    Dwarf_Die die;
    for (bool more =
             !record->has_members && type->form >= TYPE_STRUCT && !dwarf_child(&record->die, &die);
         more; more = !dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_variant_part)
            add_variants(record, &die);
        else if (tag == DW_TAG_inheritance)
            add_member(record, &die, MEMBER_BASE, 0);
        else if (tag == DW_TAG_member && !dwarf_hasattr(&die, DW_AT_declaration))
            add_member(record, &die, MEMBER_DATA, 0);
    }
    record->has_members = true;
    return &record->members;
}

static const struct type *find_argument(struct record *record, Dwarf_Die *parent, size_t *index)
{
    Dwarf_Die die;
    for (bool more = !dwarf_child(parent, &die); more; more = !dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_template_type_parameter && !(*index)--)
            return &record_follow(record->table, record->info, &die, 0)->type;
        if (tag == DW_TAG_GNU_template_parameter_pack && parent == &record->die)
            return find_argument(record, &die, index);
    }
    return NULL;
}

const struct type *type_argument(const struct type *type, size_t index)
{
    struct record *record = (struct record *)type;
    return type->number ? find_argument(record, &record->die, &index) : NULL;
}

static uint64_t alignment_within(const struct type *type, unsigned depth)
{
    struct record *record = (struct record *)type;
    if (record->alignment || !type->number || depth > MAX_NESTING)
        return MAX(record->alignment, 1);
    record->alignment = 1;
    uint64_t alignment = type->form == TYPE_OPAQUE  ? 8
                         : type->form == TYPE_ARRAY ? alignment_within(type_target(type), depth + 1)
                         : type->form < TYPE_ARRAY  ? MIN(type->size, 16)
                                                    : 1;
    const member_vec *members = type_members(type);
    vec_each (member, members) {
        uint64_t own = alignment_within(member->type, depth + 1);
        alignment = MAX(alignment, own);
    }
    /* The alignment must divide the size, which lowers it for a packed struct. */
    alignment = die_number(&record->die, DW_AT_alignment, alignment) | type->size | MAX_ALIGNMENT;
    return record->alignment = alignment & -alignment;
}

uint64_t type_alignment(const struct type *type)
{
    return alignment_within(type, 0);
}
