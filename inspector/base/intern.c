#include "base/intern.h"

enum { BLOCK_SIZE = 64 << 10 };

uint64_t hash_bytes(const void *bytes, size_t size)
{
    const char *next = bytes;
    uint64_t hash = size, word;
    for (; size >= sizeof word; size -= sizeof word, next += sizeof word) {
        memcpy(&word, next, sizeof word);
        hash = (hash ^ word) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 29;
    }
    word = 0;
    if (size)
        memcpy(&word, next, size);
    return (hash ^ word) * 0xd6e8feb86659fd93;
}

static const void *store(struct intern *table, const void *bytes, size_t size)
{
    size_t padded = (size + 8) & ~(size_t)7;
    if (padded > table->block_size - table->block_used) {
        table->block_size = MAX(padded, BLOCK_SIZE);
        table->block_used = 0;
        vec_push(&table->blocks, alloc_resize(NULL, table->block_size, 1));
    }
    char *copy = *vec_last(&table->blocks) + table->block_used;
    table->block_used += padded;
    if (size)
        memcpy(copy, bytes, size);
    copy[size] = '\0';
    return copy;
}

uint32_t intern_bytes(struct intern *table, const void *bytes, size_t size)
{
    uint32_t *first = map_at(&table->by_hash, hash_bytes(bytes, size));
    for (uint32_t i = *first; i != NONE; i = table->entries.at[i].same_hash) {
        const struct interned *entry = &table->entries.at[i];
        if (entry->size == size && (!size || !memcmp(entry->bytes, bytes, size)))
            return i;
    }
    vec_push(&table->entries, {store(table, bytes, size), (uint32_t)size, *first});
    return *first = (uint32_t)table->entries.len - 1;
}

void intern_free(struct intern *table)
{
    vec_each (block, &table->blocks)
        alloc_free(*block);
    vec_free(&table->blocks);
    vec_free(&table->entries);
    map_free(&table->by_hash);
    *table = (struct intern){0};
}

const char *intern_take(struct intern *table, char *text)
{
    const char *copy = intern_copy(table, text);
    alloc_free(text);
    return copy;
}
