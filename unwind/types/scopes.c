#include "unwind/types/scopes.h"

#include "base/sort.h"
#include "base/text.h"
#include "unwind/names/type_names.h"
#include "unwind/types/templates.h"

/* These bound the recursion and the length of names, for damaged DWARF and for deeply nested
 * templates. */
enum { MAX_NESTING = 64, MAX_DEPTH = 24, MAX_NAME_BYTES = 4096 };

void scopes_free(struct scopes *scopes)
{
    vec_each (list, &scopes->lists)
        vec_free(list);
    vec_free(&scopes->lists);
    map_free(&scopes->list_of_parent);
    map_free(&scopes->spelling_of_entry);
    intern_free(&scopes->spellings);
}

static die_vec children_of(struct scopes *scopes, Dwarf_Die *parent)
{
    uint32_t *index = map_at(&scopes->list_of_parent, (uintptr_t)parent->addr);
    if (*index != NONE)
        return vec_at(&scopes->lists, *index);
    *index = (uint32_t)scopes->lists.len;
    die_vec list = {0};
    Dwarf_Die die;
    for (bool more = !dwarf_child(parent, &die); more; more = !dwarf_siblingof(&die, &die))
        if (dwarf_haschildren(&die) > 0 || tag_is_aggregate(dwarf_tag(&die)) ||
            dwarf_tag(&die) == DW_TAG_typedef || dwarf_tag(&die) == DW_TAG_enumeration_type)
            vec_push(&list, die);
    vec_push(&scopes->lists, list);
    return list;
}

/* Returns null for a function or a block, which a type's name leaves out. */
static const char *scope_name(Dwarf_Die *scope)
{
    int tag = dwarf_tag(scope);
    const char *name =
        tag == DW_TAG_namespace || tag_is_aggregate(tag) ? dwarf_diename(scope) : NULL;
    return !name && tag == DW_TAG_namespace ? ANONYMOUS_NAMESPACE : name;
}

/* Returns the name of the type of `owner`, which the caller frees. */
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
    const char *own = tag == DW_TAG_typedef ? NULL : scopes_own_name(scopes, &die);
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
         more && template_is_parameter(dwarf_tag(&die)) && strlen(*list) < MAX_NAME_BYTES;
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

const char *scopes_own_name(struct scopes *scopes, Dwarf_Die *die)
{
    if (!template_lacks_arguments(die))
        return dwarf_diename(die);
    uint32_t known = map_get(&scopes->spelling_of_entry, (uintptr_t)die->addr);
    if (known != NONE)
        return intern_get(&scopes->spellings, known);
    /* Store the bare name first, to end the recursion if an argument is a class nested in this
     * one. */
    *map_at(&scopes->spelling_of_entry, (uintptr_t)die->addr) =
        intern_text(&scopes->spellings, dwarf_diename(die));
    AUTO_FREE char *list = text_copy("");
    spell_arguments(scopes, die, &list);
    AUTO_FREE char *name = text_format("%s<%.*s>", dwarf_diename(die), MAX_NAME_BYTES, list);
    known = intern_text(&scopes->spellings, name);
    *map_at(&scopes->spelling_of_entry, (uintptr_t)die->addr) = known;
    return intern_get(&scopes->spellings, known);
}

char *scopes_qualify(struct scopes *scopes, Dwarf_Die *die, const char *name)
{
    Dwarf_Die scope, declaration;
    char *prefix = text_copy("");
    if (die_follow(die, DW_AT_specification, &declaration))
        die = &declaration;
    for (unsigned depth = 0; depth < MAX_NESTING && (depth || dwarf_diecu(die, &scope, NULL, NULL));
         depth++) {
        die_vec children = children_of(scopes, &scope);
        size_t rank = vec_rank(&children, addr, (uintptr_t)die->addr);
        if (!rank || (scope = children.at[rank - 1]).addr == die->addr)
            break;
        if (scope_name(&scope))
            text_append(&prefix, "", "%s::",
                        dwarf_diename(&scope) ? scopes_own_name(scopes, &scope)
                                              : scope_name(&scope));
    }
    text_append(&prefix, "", "%s", name);
    return prefix;
}

size_t scopes_first_part(const char *name)
{
    size_t length = 0;
    for (int depth = 0; name[length] && (depth || !starts_with(name + length, "::")); length++)
        depth += (strchr("<(", name[length]) != NULL) - (strchr(">)", name[length]) != NULL);
    return length;
}

static bool find_in(struct scopes *scopes, Dwarf_Die *scope, const char *name, unsigned depth,
                    Dwarf_Die *found)
{
    AUTO_FREE char *part = text_copy_n(name, scopes_first_part(name));
    const char *rest = name + strlen(part);
    size_t stem = strcspn(part, "<[");
    die_vec children = depth < MAX_NESTING ? children_of(scopes, scope) : (die_vec){0};
    vec_each (child, &children) {
        const char *own = scope_name(child);
        if (!own || strncmp(own, part, stem) != 0 || (own[stem] && own[stem] != '<') ||
            !type_names_agree(dwarf_diename(child) ? scopes_own_name(scopes, child) : own, part))
            continue;
        *found = *child;
        if (*rest ? find_in(scopes, child, rest + strlen("::"), depth + 1, found)
                  : tag_is_aggregate(dwarf_tag(child)))
            return true;
    }
    return false;
}

bool scopes_find_class(struct scopes *scopes, Dwarf_Die *unit, const char *name, Dwarf_Die *found)
{
    return find_in(scopes, unit, name, 0, found);
}
