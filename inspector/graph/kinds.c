#include "graph/kinds.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

/* The three parts of a kind make one key. */
enum { PART_BITS = 21, MAX_PARTS = 1 << PART_BITS, MAX_KINDS = 1 << 20, MAX_NAME_LEN = 2048 };

void kinds_open(struct kinds *kinds)
{
    *kinds = (struct kinds){0};
    intern_text(&kinds->names, "");
    vec_push(&kinds->identities, {0});
}

void kinds_close(struct kinds *kinds)
{
    vec_free(&kinds->list);
    vec_free(&kinds->identities);
    intern_free(&kinds->names);
    map_free(&kinds->of_size);
    map_free(&kinds->of_parts);
}

uint32_t kinds_name(struct kinds *kinds, const char *format, ...)
{
    char name[MAX_NAME_LEN];
    va_list arguments;
    va_start(arguments, format);
    if (vsnprintf(name, sizeof name, format, arguments) >= (int)sizeof name)
        memcpy(name + sizeof name - sizeof "...", "...", sizeof "...");
    va_end(arguments);
    return intern_text(&kinds->names, name);
}

uint32_t kinds_join_labels(struct kinds *kinds, uint32_t outer, uint32_t inner, uint32_t field)
{
    char label[MAX_NAME_LEN + sizeof field];
    if (!outer)
        return inner;
    snprintf(label, MAX_NAME_LEN, "%s%s", kinds_text(kinds, outer), kinds_text(kinds, inner));
    size_t end = strlen(label) + 1;
    memcpy(label + end, &field, sizeof field);
    return intern_bytes(&kinds->names, label, end + sizeof field);
}

uint32_t kinds_of_size(struct kinds *kinds, uint64_t size)
{
    uint32_t *kind = map_at(&kinds->of_size, size);
    if (*kind == NONE) {
        uint32_t name = intern_text(&kinds->names, human_bytes((double)size).text);
        *kind = (uint32_t)kinds->list.len;
        vec_push(&kinds->list, {.size = size, .bare = *kind, .name = name, .frame = name});
    }
    return *kind;
}

static uint32_t add_kind(struct kinds *kinds, uint32_t bare, uint32_t identity, uint32_t label)
{
    struct kind kind = vec_at(&kinds->list, bare);
    struct identity known = vec_at(&kinds->identities, identity);
    kind.identity = identity;
    kind.label = label;
    kind.name = known.name ? known.name : kind.name;
    const char *shown = kinds_text(kinds, known.shown ? known.shown : kind.name),
               *mark = evidence_mark(known.evidence);
    kind.frame = label ? kinds_name(kinds, "%s (%s)%s", kinds_text(kinds, label), shown, mark)
                       : kinds_name(kinds, "%s%s", shown, mark);
    vec_push(&kinds->list, kind);
    return (uint32_t)kinds->list.len - 1;
}

uint32_t kinds_change(struct kinds *kinds, uint32_t kind, uint32_t identity, uint32_t label)
{
    uint64_t bare = kinds->list.at[kind].bare;
    if (!(identity | label) || (bare | identity | label) >= MAX_PARTS)
        return (uint32_t)bare;
    uint64_t key = (bare << PART_BITS | identity) << PART_BITS | label;
    uint32_t found = map_get(&kinds->of_parts, key);
    if (found != NONE || kinds->list.len >= MAX_KINDS)
        return found != NONE ? found : (uint32_t)bare;
    return *map_at(&kinds->of_parts, key) = add_kind(kinds, (uint32_t)bare, identity, label);
}

uint32_t kinds_add_identity(struct kinds *kinds, struct identity identity)
{
    vec_push(&kinds->identities, identity);
    return (uint32_t)kinds->identities.len - 1;
}
