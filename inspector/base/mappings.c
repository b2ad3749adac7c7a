#include "base/mappings.h"

#include <ctype.h>

#include "base/sort.h"
#include "base/text.h"

void mappings_add(struct mappings *mappings, struct mapping mapping)
{
    static const char deleted[] = " (deleted)";
    if (mapping.range.start >= mapping.range.end || mapping.range.end > ADDRESS_LIMIT)
        return;
    size_t length = strlen(mapping.path);
    if (ends_with(mapping.path, deleted)) {
        length -= strlen(deleted);
        mapping.deleted = true;
    }
    uint32_t path = intern_bytes(&mappings->strings, mapping.path, length);
    mapping.path = intern_get(&mappings->strings, path);
    if (mapping.build_id)
        mapping.build_id = intern_copy(&mappings->strings, mapping.build_id);
    vec_push(&mappings->list, mapping);
}

/* Reads a number that ends with one of `ends`, and steps over both. */
static bool take_number(const char **text, int base, const char *ends, uint64_t *value)
{
    char *end;
    *text += strspn(*text, " \t");
    *value = strtoull(*text, &end, base);
    if (!isxdigit((unsigned char)**text) || !strchr(ends, *end))
        return false;
    *text = *end ? end + 1 : end;
    return true;
}

bool mappings_add_line(struct mappings *mappings, const char *line)
{
    struct mapping mapping = {0};
    uint64_t device;
    if (!take_number(&line, 16, "-", &mapping.range.start) ||
        !take_number(&line, 16, " \t", &mapping.range.end))
        return false;
    line += strspn(line, " \t");
    if (strspn(line, "rwxsp-") != 4)
        return false;
    mapping.access = (line[0] == 'r' ? MAY_READ : 0) | (line[1] == 'w' ? MAY_WRITE : 0) |
                     (line[2] == 'x' ? MAY_EXECUTE : 0);
    mapping.is_shared = line[3] == 's';
    line += 4;
    if (!take_number(&line, 16, " \t", &mapping.offset) || !take_number(&line, 16, ":", &device) ||
        !take_number(&line, 16, " \t", &device) || !take_number(&line, 10, " \t", &mapping.inode))
        return false;
    mapping.path = line + strspn(line, " \t");
    mappings_add(mappings, mapping);
    return true;
}

static int by_start(const void *left, const void *right)
{
    const struct mapping *a = left, *b = right;
    return COMPARE(a->range.start, b->range.start);
}

void mappings_sort(struct mappings *mappings)
{
    vec_sort(&mappings->list, by_start);
}

const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address)
{
    size_t rank = vec_rank(&mappings->list, range.start, address);
    const struct mapping *mapping = rank ? &mappings->list.at[rank - 1] : NULL;
    return mapping && range_has(mapping->range, address) ? mapping : NULL;
}

void mappings_free(struct mappings *mappings)
{
    vec_free(&mappings->list);
    intern_free(&mappings->strings);
}

bool mapping_is_shared_memory(const struct mapping *mapping)
{
    return starts_with(mapping->path, "/dev/zero") || starts_with(mapping->path, "/SYSV") ||
           starts_with(mapping->path, "/memfd:") || starts_with(mapping->path, "/anon_hugepage");
}
