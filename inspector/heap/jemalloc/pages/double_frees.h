/* Finds the objects that were freed twice. jemalloc does not notice that, so such an object is in
 * the tcaches twice, or is in a tcache and free in its slab. */
#pragma once

#include "base/map.h"
#include "heap/damage.h"
#include "heap/jemalloc/pages/extents.h"

/* It starts as zeros, but for `damage`, which is null if nothing is to be looked for. */
struct double_frees {
    damage_vec *damage;
    struct map places, addresses;
    u64_vec cached;
    bool is_sorted;
};

/* Takes each pointer of each tcache, and allows for one that is visited again. */
void double_frees_add_cached(struct double_frees *self, uint64_t place, uint64_t size,
                             uint64_t address);

/* Takes each active extent after that, with a bit for each of its regions that is in use. */
void double_frees_add_extent(struct double_frees *self, const struct extent *extent,
                             const uint64_t *live);

void double_frees_close(struct double_frees *self);
