/* Gives each distinct run of bytes a small number, counting from 0. All zeros is empty.
 * Stored copies never move, are aligned to 8 bytes and are followed by a NUL. */
#pragma once

#include "base/map.h"

struct interned {
    const void *bytes;
    uint32_t size;
    uint32_t same_hash; /* the next entry with this hash, or NONE */
};

struct intern {
    VEC(struct interned) entries;
    struct map by_hash;
    VEC(char *) blocks;
    size_t block_used, block_size;
};

uint64_t hash_bytes(const void *bytes, size_t size);
uint32_t intern_bytes(struct intern *table, const void *bytes, size_t size);
void intern_free(struct intern *table);

static inline uint32_t intern_text(struct intern *table, const char *text)
{
    return intern_bytes(table, text, strlen(text));
}

static inline const void *intern_get(const struct intern *table, uint32_t index)
{
    return table->entries.at[index].bytes;
}

/* As intern_copy, for a new string, which it frees. */
const char *intern_take(struct intern *table, char *text);

/* A copy of `text` that lasts as long as the table. */
static inline const char *intern_copy(struct intern *table, const char *text)
{
    return intern_get(table, intern_text(table, text));
}
