#include "runtime/container.h"

#include "base/text.h"

/* This bounds the search in a type that damaged DWARF makes endless. */
enum { MAX_MEMBERS_SEARCHED = 256 };

/* Moves `part` to its member of this name. The search is breadth first, so the outermost one wins.
 */
static bool enter_member(const char *name, size_t length, struct part *part)
{
    struct part queue[MAX_MEMBERS_SEARCHED] = {*part};
    for (size_t next = 0, count = 1; next < count; next++) {
        const member_vec *members = type_members(queue[next].type);
        vec_each (member, members) {
            struct part inner = {queue[next].offset + member->offset, member->type};
            if (!strncmp(member->name, name, length) && !member->name[length]) {
                *part = inner;
                return true;
            }
            if (count < COUNT_OF(queue))
                queue[count++] = inner;
        }
    }
    return false;
}

bool member_find(const struct type *type, const char *path, struct part *part)
{
    *part = (struct part){0, type};
    if (*path == '@')
        *part = (struct part){strtoull(path + 1, NULL, 10), NULL};
    for (bool is_found = true; *path != '@'; path++) {
        size_t length = strcspn(path, ".|");
        is_found = is_found && enter_member(path, length, part);
        path += length;
        if (*path == '.')
            continue;
        if (is_found || !*path)
            return is_found;
        *part = (struct part){0, type};
        is_found = true;
    }
    return true;
}

/* A type that is nested in a container has a name that starts like that of the container. */
static bool is_nested(const char *name)
{
    size_t depth = 0;
    for (const char *next = strchr(name, '<'); next && *next; next++) {
        depth += *next == '<';
        if (*next == '>' && next[-1] != '-' && !--depth)
            return starts_with(next + 1, "::");
    }
    return false;
}

bool container_fits(const struct container *row, const struct type *type,
                    struct part parts[MAX_PARTS])
{
    if (is_nested(type_name(type)) || (type->form != TYPE_STRUCT && !row->size))
        return false;
    if (row->size && type->size && type->size != row->size)
        return false;
    for (size_t i = 0; i < MAX_PARTS && row->parts[i]; i++)
        if (!member_find(type, row->parts[i], &parts[i]))
            return false;
    return true;
}
