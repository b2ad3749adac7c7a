#include "unwind/types/scopes.h"

#include "base/sort.h"
#include "base/text.h"
#include "unwind/names/type_names.h"
#include "unwind/types/templates.h"

enum { MOST_NESTING = 64 };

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

/* Null for a function or a block, which a type's name leaves out. */
static const char *scope_name(Dwarf_Die *scope)
{
    int tag = dwarf_tag(scope);
    const char *name =
        tag == DW_TAG_namespace || tag_is_aggregate(tag) ? dwarf_diename(scope) : NULL;
    return !name && tag == DW_TAG_namespace ? ANONYMOUS_NAMESPACE : name;
}

char *scopes_qualify(struct scopes *scopes, Dwarf_Die *die, const char *name)
{
    Dwarf_Die scope, declaration;
    char *prefix = text_copy("");
    if (die_follow(die, DW_AT_specification, &declaration))
        die = &declaration;
    for (unsigned depth = 0;
         depth < MOST_NESTING && (depth || dwarf_diecu(die, &scope, NULL, NULL)); depth++) {
        die_vec children = children_of(scopes, &scope);
        size_t rank = vec_rank(&children, addr, (uintptr_t)die->addr);
        if (!rank || (scope = children.at[rank - 1]).addr == die->addr)
            break;
        if (scope_name(&scope))
            text_append(&prefix, "", "%s::",
                        dwarf_diename(&scope) ? template_spell(scopes, &scope)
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
    die_vec children = depth < MOST_NESTING ? children_of(scopes, scope) : (die_vec){0};
    vec_each (child, &children) {
        const char *own = scope_name(child);
        if (!own || strncmp(own, part, stem) != 0 || (own[stem] && own[stem] != '<') ||
            !type_names_agree(dwarf_diename(child) ? template_spell(scopes, child) : own, part))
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
