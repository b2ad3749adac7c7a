#include "heap/jemalloc/pages/double_frees.h"

#include "base/sort.h"

static void add(struct double_frees *self, uint64_t address, uint64_t size,
                enum damage_excuse excuse)
{
    damage_add(self->damage, (struct damage){.kind = DAMAGE_FREED_TWICE,
                                             .excuse = excuse,
                                             .address = address,
                                             .block = {address, address + size}});
}

/* A flush moves the pointers that it puts off or keeps, and some are there twice meanwhile. It may
 * wait for a lock in that state. */
void double_frees_add_cached(struct double_frees *self, uint64_t place, uint64_t size,
                             uint64_t address)
{
    if (!self->damage || !is_pointer(address) || !map_add(&self->places, place))
        return;
    if (map_add(&self->addresses, address))
        vec_push(&self->cached, address);
    else
        add(self, address, size, EXCUSE_IF_RUNNING);
}

/* A flush gives objects to their slabs before it takes them out of the tcache, and may wait for a
 * lock in between. */
void double_frees_add_extent(struct double_frees *self, const struct extent *extent,
                             const uint64_t *live)
{
    if (!self->is_sorted)
        sort_unique(&self->cached);
    self->is_sorted = true;
    const u64_vec *cached = &self->cached;
    for (size_t i = lower_bound(cached->at, cached->len, extent->address); i < cached->len; i++) {
        uint64_t region = (cached->at[i] - extent->address) / extent->usable;
        if (region >= extent->regions)
            return;
        if (!(live[region / 64] >> region % 64 & 1))
            add(self, cached->at[i], extent->usable, EXCUSE_IF_INSIDE);
    }
}

void double_frees_close(struct double_frees *self)
{
    map_free(&self->places);
    map_free(&self->addresses);
    vec_free(&self->cached);
}
