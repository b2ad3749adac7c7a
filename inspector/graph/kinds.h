/* Objects of one kind have the same size and the same type, and are held by the same field. */
#pragma once

#include "base/intern.h"
#include "profile/evidence.h"
#include "unwind/types/type_table.h"

/* What is known of an object's type. Identity 0 is nothing at all. */
struct identity {
    uint32_t name;      /* 0 if it is not known */
    uint32_t shown;     /* in a path, if that differs: the parts of a container go by its name */
    uint32_t hidden_by; /* the untyped field that points to it, or 0 */
    enum evidence evidence;
    bool is_text;
    uint64_t used; /* how many bytes were asked for; 0 if that varies */
    /* What starts `offset` bytes into it, once or as an array; or null. */
    const struct type *type;
    uint64_t offset;
    bool is_array;
    uint64_t spare; /* the unused capacity of all its objects together */
};

struct kind {
    uint64_t size;
    uint32_t bare; /* the kind of this size of which nothing else is known */
    uint32_t identity;
    uint32_t label; /* the field, such as ".stock.items", or 0 */
    uint32_t name;  /* of its type, or else of its size */
    uint32_t frame; /* its name in a path */
};

/* Every name and label is a number in `names`, where 0 is the empty text. */
struct kinds {
    VEC(struct kind) list;
    VEC(struct identity) identities;
    struct intern names;
    struct map of_size, of_parts;
};

void kinds_open(struct kinds *kinds);
void kinds_close(struct kinds *kinds);

uint32_t kinds_of_size(struct kinds *kinds, uint64_t size);
/* The kind of the same size as `kind`, with that identity and label. */
uint32_t kinds_change(struct kinds *kinds, uint32_t kind, uint32_t identity, uint32_t label);
uint32_t kinds_add_identity(struct kinds *kinds, struct identity identity);
uint32_t kinds_name(struct kinds *kinds, const char *format, ...) PRINTF_LIKE(2, 3);

/* Labels that read alike differ in number unless they end in the same field of the same type. */
uint32_t kinds_join_labels(struct kinds *kinds, uint32_t outer, uint32_t inner, uint32_t field);

static inline const char *kinds_text(const struct kinds *kinds, uint32_t name)
{
    return intern_get(&kinds->names, name);
}
