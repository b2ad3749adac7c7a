#include "graph/fields.h"

/* This ends the descent if the DWARF is circular. */
enum { MAX_NESTING = 64 };

static const struct type_member *member_at(const struct type *type, uint64_t offset)
{
    const struct type_member *found = NULL;
    /* An empty base has a byte that overlaps the first member, and an open array has no size. */
    vec_each (member, type_members(type)) {
        bool is_open = member->type->form == TYPE_ARRAY && !member->type->count;
        if ((member->role == MEMBER_DATA || member->role == MEMBER_BASE) &&
            offset >= member->offset && (is_open || offset - member->offset < member->type->size) &&
            (!found || is_open || member->type->size >= found->type->size))
            found = member;
    }
    return found;
}

struct field_at field_of_type(const struct type *type, uint64_t offset)
{
    struct field_at field = {.path = text_copy("")};
    for (unsigned depth = 0; type && depth < MAX_NESTING; depth++) {
        uint64_t inner = offset - field.offset;
        const struct type *element = type->form == TYPE_ARRAY ? type_target(type) : NULL;
        if (element && element->size && !type_is_scalar(element)) {
            field.offset += inner - inner % element->size;
            type = element;
            continue;
        }
        /* Nothing says which member of a union is in use. */
        if (type->form != TYPE_STRUCT) {
            field.type = type;
            break;
        }
        const struct type_member *member = member_at(type, inner);
        if (!member)
            break;
        field.is_in_library_type |= runtimes_is_library_type(type_name(type));
        if (!field.is_in_library_type && member->role == MEMBER_DATA && *member->name &&
            !runtimes_is_vtable_member(member->name))
            text_append(&field.path, "", ".%s", runtimes_written_member_name(member->name));
        field.offset += member->offset;
        type = member->type;
    }
    return field;
}

struct field_at field_of_object(const struct graph *graph, uint32_t object, uint64_t offset)
{
    const struct type_info *info = graph_type_info(graph, object);
    if (!info->type || !info->type->size || offset < info->offset)
        return field_of_type(NULL, 0);
    uint64_t inner = offset - info->offset,
             start = info->offset + (info->is_array ? inner - inner % info->type->size : 0);
    struct field_at field = field_of_type(info->type, offset - start);
    field.offset += start;
    return field;
}
