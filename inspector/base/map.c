#include "base/map.h"

void map_reserve(struct map *map, size_t count)
{
    size_t cap = 16;
    while (cap <= count * 2)
        cap *= 2;
    if (cap <= map->cap)
        return;
    struct map larger = {alloc_zeroed(cap, sizeof *larger.slots), map->len, cap};
    for (size_t i = 0; i < map->cap; i++)
        if (map->slots[i].used)
            *map_probe(&larger, map->slots[i].key) = map->slots[i];
    alloc_free(map->slots);
    *map = larger;
}

void map_clear(struct map *map)
{
    if (map->slots)
        memset(map->slots, 0, map->cap * sizeof *map->slots);
    map->len = 0;
}

void map_free(struct map *map)
{
    alloc_free(map->slots);
    *map = (struct map){0};
}
