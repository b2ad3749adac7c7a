/* A hash map from 64-bit keys to 32-bit values, which are usually indexes into a vector. A map of
 * all zeros is empty. Keys cannot be removed one by one. */
#pragma once

#include <stdbool.h>

#include "base/vec.h"

struct map_slot {
    uint64_t key;
    uint32_t value;
    bool used;
};

struct map {
    struct map_slot *slots;
    size_t len, cap; /* cap is zero or a power of two */
};

/* Makes room for `count` keys in all, so that adding them allocates nothing. */
void map_reserve(struct map *map, size_t count);

/* Removes all keys, and keeps the memory. */
void map_clear(struct map *map);

/* Frees the memory, and leaves the map empty. */
void map_free(struct map *map);

static inline uint64_t hash_word(uint64_t word)
{
    __uint128_t product = (__uint128_t)word * 0x9e3779b97f4a7c15;
    return ((uint64_t)product ^ (uint64_t)(product >> 64)) * 0xd6e8feb86659fd93 >> 20;
}

/* Returns the slot that has `key`, or the free slot for it. The map must have slots. */
static inline struct map_slot *map_probe(const struct map *map, uint64_t key)
{
    size_t mask = map->cap - 1, i = hash_word(key) & mask;
    while (map->slots[i].used && map->slots[i].key != key)
        i = (i + 1) & mask;
    return &map->slots[i];
}

/* Returns the key's value, or NONE if the key is absent. */
static inline uint32_t map_get(const struct map *map, uint64_t key)
{
    if (!map->slots)
        return NONE;
    const struct map_slot *slot = map_probe(map, key);
    return slot->used ? slot->value : NONE;
}

/* Returns a pointer to the key's value, adding the key with the value NONE if it is new. The
 * pointer is valid until the next map_at() or map_add(). */
static inline uint32_t *map_at(struct map *map, uint64_t key)
{
    if (map->len * 2 >= map->cap)
        map_reserve(map, map->len + 1);
    struct map_slot *slot = map_probe(map, key);
    if (!slot->used) {
        *slot = (struct map_slot){key, NONE, true};
        map->len++;
    }
    return &slot->value;
}

/* For a map that is used as a set: adds `key`, and returns whether it was new. */
static inline bool map_add(struct map *map, uint64_t key)
{
    uint32_t *value = map_at(map, key);
    bool is_new = *value == NONE;
    *value = 0;
    return is_new;
}

/* Joins two 32-bit numbers into one key. */
static inline uint64_t key_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}
