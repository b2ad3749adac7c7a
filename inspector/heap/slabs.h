/* What the allocators share that cut runs of pages into slots of one size, and keep the free slots
 * on lists. A slab is tcmalloc's span, and mimalloc's page.
 *
 * Such an allocator only fills a map: it adds its slabs, calls slabs_settle, and then marks the
 * slots that are free. The census, the inventory and the answer for an address follow from that. */
#pragma once

#include "heap/fault_log.h"
#include "profile/objects.h"

struct slab {
    struct range pages;
    uint64_t first, size; /* The address of its first slot, and the size of each. */
    uint64_t step;        /* How far below `size` the next smaller size lies. */
    uint64_t record;      /* The address of the allocator's descriptor of it. */
    uint32_t slots;
    bool is_single; /* It was made for one object, and has no size class. */

    /* The functions below keep these. */
    uint32_t shared, own; /* How many slots are SLOT_SHARED, and how many SLOT_OWN. */
    size_t first_word;    /* Where its bits start in `live` and `cached`. */
};

enum slot_use {
    SLOT_VACANT, /* It is free for any thread to take. */
    SLOT_CACHED, /* It is in the allocator's first kind of cache. */
    SLOT_SHARED, /* It is in the second kind, which threads share. */
    SLOT_OWN,    /* The allocator uses it itself. */
};

struct slab_map {
    const struct memory *memory;
    struct fault_log log;
    VEC(struct slab) slabs;
    u64_vec live, cached;        /* A bit for each slot. */
    bool links_may_point_inside; /* A free slot may be listed by an aligned address within it. */

    /* The allocator appends to these before slabs_settle. They may overlap. */
    range_vec regions;  /* Its address space. What is in no slab and no metadata is free pages. */
    range_vec metadata; /* Its own records, outside the slabs. */
    range_vec tables;   /* Its variables in a module, whose pointers are stale or to free slots. */
};

/* Adds a slab whose slots are all live. Returns false, and adds nothing, unless they lie within its
 * pages and those are mapped. */
bool slabs_add(struct slab_map *map, struct slab slab);

/* Sorts the slabs, and drops those that overlap an earlier one. No slab can be added afterwards. */
void slabs_settle(struct slab_map *map);

/* The slab whose pages hold the address, or null. */
struct slab *slabs_find(const struct slab_map *map, uint64_t address);

/* Marks the slot that starts at `address` as not live. `link` is the word that led to it, and
 * `within` is the slab that it must lie in, or null for any. If there is no such slot, or it is
 * free already, that is logged as a fault and the result is false. */
bool slabs_mark(struct slab_map *map, struct slab *within, uint64_t link, uint64_t address,
                enum slot_use use);

/* Marks each slot of a list that is linked by first words. `link` is the word that holds `head`. */
void slabs_mark_list(struct slab_map *map, struct slab *within, uint64_t link, uint64_t head,
                     enum slot_use use);

/* How many of the slab's slots are live, and how many are in a cache of either kind. */
uint32_t slab_live(const struct slab_map *map, const struct slab *slab);
uint32_t slab_cached(const struct slab_map *map, const struct slab *slab);

void slabs_free(struct slab_map *map);

/* These do the work of the functions of `struct allocator` that have the same names. */
struct place slabs_find_address(const struct slab_map *map, uint64_t address, note_vec *notes);
void slabs_take_inventory(const struct slab_map *map, struct inventory *inventory);
