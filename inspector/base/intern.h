/* An intern table stores each distinct string of bytes once, and numbers them from 0. A table of
 * all zeros is empty. The stored copies never move, are aligned to 8 bytes, and are followed by a
 * NUL. */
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

/* A fast hash, which is not meant to resist chosen input. */
uint64_t hash_bytes(const void *bytes, size_t size);

/* Returns the number of these bytes, storing a copy if they are new. */
uint32_t intern_bytes(struct intern *table, const void *bytes, size_t size);

/* Frees all copies, and leaves the table empty. */
void intern_free(struct intern *table);

static inline uint32_t intern_text(struct intern *table, const char *text)
{
    return intern_bytes(table, text, strlen(text));
}

/* Returns the copy with this number, which must exist. */
static inline const void *intern_get(const struct intern *table, uint32_t index)
{
    return table->entries.at[index].bytes;
}

/* Does what intern_copy() does, and then frees `text`. */
const char *intern_take(struct intern *table, char *text);

/* Returns the stored copy of `text`, which is valid until the table is freed. */
static inline const char *intern_copy(struct intern *table, const char *text)
{
    return intern_get(table, intern_text(table, text));
}
