#include "unwind/types/types.h"

#include "base/intern.h"
#include "base/text.h"
#include "unwind/dwarf/debug_units.h"

enum { MAX_NESTING = 8, MAX_IMPORTS = 1024 };

struct variable {
    const char *name;
    uint64_t address;
};

struct types {
    struct intern names;
    VEC(Dwarf_Die) structures; /* by the index of the name */
    VEC(struct variable) variables;
    struct map imported;
};

static void add_variable(struct types *types, Dwarf_Die *die)
{
    Dwarf_Attribute location, indexed;
    Dwarf_Op *operations;
    size_t count;
    if (!dwarf_attr(die, DW_AT_location, &location) ||
        dwarf_getlocation(&location, &operations, &count) || count != 1)
        return;
    Dwarf_Addr address = operations->number;
    bool is_indexed = operations->atom == DW_OP_addrx || operations->atom == DW_OP_GNU_addr_index;
    if (is_indexed ? dwarf_getlocation_attr(&location, operations, &indexed) ||
                         dwarf_formaddr(&indexed, &address)
                   : operations->atom != DW_OP_addr)
        return;
    const char *name = die_text(die, DW_AT_name);
    if (name && address)
        vec_push(&types->variables, {name, address});
}

static void read_unit(struct types *types, Dwarf_Die *unit, unsigned depth)
{
    Dwarf_Die die, other;
    if (depth > MAX_NESTING || dwarf_child(unit, &die))
        return;
    do {
        int tag = dwarf_tag(&die);
        const char *name = tag == DW_TAG_structure_type ? dwarf_diename(&die) : NULL;
        if (name && dwarf_hasattr(&die, DW_AT_byte_size) &&
            intern_text(&types->names, name) == types->structures.len)
            vec_push(&types->structures, die);
        else if (tag == DW_TAG_variable)
            add_variable(types, &die);
        else if (tag == DW_TAG_imported_unit && die_follow(&die, DW_AT_import, &other) &&
                 map_add(&types->imported, (uintptr_t)other.addr))
            read_unit(types, &other, depth + 1);
    } while (!dwarf_siblingof(&die, &die));
}

/* A skeleton unit has only the name of its .dwo file, such as "src/prof.pic.dwo". */
static bool is_listed(Dwarf_Die *unit, const char *const *sources)
{
    static const unsigned attributes[] = {DW_AT_name, DW_AT_dwo_name, DW_AT_GNU_dwo_name};
    for (size_t i = 0; i < COUNT_OF(attributes); i++) {
        Dwarf_Attribute attribute;
        const char *path = dwarf_formstring(dwarf_attr(unit, attributes[i], &attribute));
        const char *name = path ? path_base(path) : "";
        for (const char *const *source = sources; *source; source++)
            if (!strncmp(name, *source, strcspn(*source, ".") + 1))
                return true;
    }
    return false;
}

static bool defines(Dwarf_Die *unit, const char *structure, unsigned *budget)
{
    Dwarf_Die die, other;
    if (!*budget || !--*budget || dwarf_child(unit, &die))
        return false;
    do {
        int tag = dwarf_tag(&die);
        const char *name = tag == DW_TAG_structure_type ? dwarf_diename(&die) : NULL;
        if (name ? !strcmp(name, structure)
                 : tag == DW_TAG_imported_unit && die_follow(&die, DW_AT_import, &other) &&
                       defines(&other, structure, budget))
            return true;
    } while (!dwarf_siblingof(&die, &die));
    return false;
}

struct types *types_open(struct debug_info *info, const char *const *sources, const char *marker)
{
    struct types *types = alloc_zeroed(1, sizeof *types);
    Dwarf_Die unit, content;
    for (Dwarf_CU *cu = NULL;
         !dwarf_get_units(debug_info_reader(info, 0), cu, &cu, NULL, NULL, &unit, NULL);)
        if (unit.addr && is_listed(&unit, sources) && unit_content(info, 0, &unit, &content) &&
            defines(&content, marker, &(unsigned){MAX_IMPORTS}))
            read_unit(types, &content, 0);
    return types;
}

void types_close(struct types **types)
{
    if (!*types)
        return;
    intern_free(&(*types)->names);
    vec_free(&(*types)->structures);
    vec_free(&(*types)->variables);
    map_free(&(*types)->imported);
    alloc_free(*types);
    *types = NULL;
}

/* Moves `type` to the type of its member `name`, and adds the member's offset. */
static bool enter_member(Dwarf_Die *type, const char *name, size_t length, uint64_t *offset,
                         unsigned *budget)
{
    Dwarf_Die die, inner;
    if (dwarf_child(type, &die))
        return false;
    do {
        if (dwarf_tag(&die) != DW_TAG_member)
            continue;
        const char *found = dwarf_diename(&die);
        if ((found && (strncmp(found, name, length) != 0 || found[length])) ||
            dwarf_hasattr(&die, DW_AT_bit_size) || !die_follow(&die, DW_AT_type, &inner) ||
            dwarf_peel_type(&inner, &inner))
            continue;
        if (found || (*budget && --*budget && enter_member(&inner, name, length, offset, budget))) {
            *offset += die_number(&die, DW_AT_data_member_location, 0);
            *type = inner;
            return true;
        }
    } while (!dwarf_siblingof(&die, &die));
    return false;
}

bool types_member(const struct types *types, const char *structure, const char *path,
                  struct member *member)
{
    size_t index = 0;
    while (index < types->structures.len &&
           strcmp(intern_get(&types->names, (uint32_t)index), structure) != 0)
        index++;
    if (index == types->structures.len)
        return false;
    Dwarf_Die type = types->structures.at[index];
    *member = (struct member){0};
    for (unsigned unnamed_left = 64; *path; path += *path == '.') {
        size_t length = strcspn(path, ".");
        if (!enter_member(&type, path, length, &member->offset, &unnamed_left))
            return false;
        path += length;
    }
    member->is_array = dwarf_tag(&type) == DW_TAG_array_type;
    if (dwarf_aggregate_size(&type, &member->size))
        member->size = 0;
    return true;
}

void types_each_variable(const struct types *types,
                         void (*visit)(void *context, const char *name, uint64_t address),
                         void *context)
{
    vec_each (variable, &types->variables)
        visit(context, variable->name, variable->address);
}
