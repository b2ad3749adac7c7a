#include "heap/slabs.h"

#include "base/bits.h"
#include "base/ranges.h"
#include "base/sort.h"

/* No allocator has a slab of more slots. The limit bounds the bits that a damaged record costs. */
enum { MAX_SLOTS = 1 << 16 };
/* Any slot is aligned to half of this. */
enum { MIN_RAISED_ALIGNMENT = 32 };

bool slabs_add(struct slab_map *map, struct slab slab)
{
    const struct mappings *mappings = &map->log.heap->scope->target->mappings;
    if (!range_has(slab.pages, slab.first) || slab.pages.end > ADDRESS_LIMIT || !slab.size ||
        slab.slots > MAX_SLOTS || slab.slots > (slab.pages.end - slab.first) / slab.size ||
        !mappings_find(mappings, slab.pages.start) || !mappings_find(mappings, slab.pages.end - 1))
        return false;
    vec_push(&map->slabs, slab);
    return true;
}

static size_t words_of(const struct slab *slab)
{
    return ((size_t)slab->slots + 63) / 64;
}

void slabs_settle(struct slab_map *map)
{
    size_t kept = 0;
    vec_sort(&map->slabs, range_compare);
    vec_each (slab, &map->slabs) {
        if (kept && slab->pages.start < map->slabs.at[kept - 1].pages.end) {
            fault_log_add(&map->log, "descriptor", slab->record);
            continue;
        }
        slab->first_word = map->live.len;
        for (uint32_t left = slab->slots; left; left -= MIN(left, 64)) {
            vec_push(&map->live, left < 64 ? (1ULL << left) - 1 : UINT64_MAX);
            vec_push(&map->cached, 0);
        }
        ranges_add(&map->regions, slab->pages);
        map->slabs.at[kept++] = *slab;
    }
    map->slabs.len = kept;
    vec_append(&map->regions, map->metadata.at, map->metadata.len);
    ranges_merge(&map->regions);
    ranges_merge(&map->metadata);
}

struct slab *slabs_find(const struct slab_map *map, uint64_t address)
{
    size_t rank = vec_rank(&map->slabs, pages.start, address);
    return rank && range_has(map->slabs.at[rank - 1].pages, address) ? &map->slabs.at[rank - 1]
                                                                     : NULL;
}

/* The slot around the address, which is empty if the address is in none. */
static struct range slot_around(const struct slab *slab, uint64_t address)
{
    uint64_t number = slab ? (address - slab->first) / slab->size : 0;
    if (!slab || number >= slab->slots)
        return (struct range){0};
    return (struct range){slab->first + number * slab->size,
                          slab->first + (number + 1) * slab->size};
}

static size_t bit_of(const struct slab *slab, uint64_t address)
{
    return 64 * slab->first_word + (address - slab->first) / slab->size;
}

/* A link lies in a freed object, or else in the allocator's own records. */
static void log_broken_link(struct slab_map *map, uint64_t link)
{
    struct range freed = slot_around(slabs_find(map, link), link);
    fault_log_add(&map->log, "free list", link);
    fault_log_damage(&map->log, map->memory,
                     (struct damage){freed.end ? DAMAGE_FREED_WRITTEN : DAMAGE_FREE_LIST,
                                     EXCUSE_IF_RUNNING,
                                     link,
                                     freed,
                                     {0}});
}

bool slabs_mark(struct slab_map *map, struct slab *within, uint64_t link, uint64_t address,
                enum slot_use use)
{
    struct slab *slab = within ? within : slabs_find(map, address);
    struct range slot = slot_around(slab, address);
    bool is_inside = map->links_may_point_inside && address % MIN_RAISED_ALIGNMENT == 0;
    if (!slab || !slot.end || (slot.start != address && !is_inside)) {
        log_broken_link(map, link);
        return false;
    }
    if (!bits_has(map->live.at, bit_of(slab, address))) {
        fault_log_add(&map->log, "free list", link);
        fault_log_damage(
            &map->log, map->memory,
            (struct damage){DAMAGE_FREED_TWICE, EXCUSE_IF_RUNNING, address, slot, {0}});
        return false;
    }
    bits_remove(map->live.at, bit_of(slab, address));
    if (use == SLOT_CACHED || use == SLOT_SHARED)
        bits_add(map->cached.at, bit_of(slab, address));
    slab->shared += use == SLOT_SHARED;
    slab->own += use == SLOT_OWN;
    return true;
}

void slabs_mark_list(struct slab_map *map, struct slab *within, uint64_t link, uint64_t head,
                     enum slot_use use)
{
    while (head && slabs_mark(map, within, link, head, use)) {
        link = head;
        if (!memory_uint(map->memory, link, sizeof head, &head)) {
            fault_log_add(&map->log, "free list", link);
            return;
        }
    }
}

static uint32_t count_bits(const u64_vec *bits, const struct slab *slab)
{
    uint32_t count = 0;
    for (size_t i = 0; i < words_of(slab); i++)
        count += bits_in_word(vec_at(bits, slab->first_word + i));
    return count;
}

uint32_t slab_live(const struct slab_map *map, const struct slab *slab)
{
    return count_bits(&map->live, slab);
}

uint32_t slab_cached(const struct slab_map *map, const struct slab *slab)
{
    return count_bits(&map->cached, slab);
}

void slabs_free(struct slab_map *map)
{
    fault_log_free(&map->log);
    vec_free(&map->slabs);
    vec_free(&map->live);
    vec_free(&map->cached);
    vec_free(&map->regions);
    vec_free(&map->metadata);
    vec_free(&map->tables);
}

/* The stretch of a region around an address that lies in no slab. */
static struct range gap_around(const struct slab_map *map, struct range region, uint64_t address)
{
    size_t rank = vec_rank(&map->slabs, pages.start, address);
    return (struct range){
        rank ? MAX(region.start, map->slabs.at[rank - 1].pages.end) : region.start,
        rank < map->slabs.len ? MIN(region.end, map->slabs.at[rank].pages.start) : region.end};
}

struct place slabs_find_address(const struct slab_map *map, uint64_t address, note_vec *notes)
{
    const struct range *region = ranges_find(&map->regions, address),
                       *metadata = ranges_find(&map->metadata, address);
    const struct slab *slab = slabs_find(map, address);
    struct range slot = slot_around(slab, address);
    if (!region)
        return (struct place){.kind = PLACE_OUTSIDE};
    notes_copy(notes, &map->log.notes);
    struct place place = {.kind = PLACE_FREE, .range = slot, .is_doubtful = map->log.count};
    if (!slab) {
        place.kind = metadata ? PLACE_METADATA : PLACE_FREE;
        place.range = metadata ? *metadata : gap_around(map, *region, address);
    } else if (!slot.end) {
        place.kind = PLACE_METADATA;
        place.range = slab->pages;
    } else if (bits_has(map->live.at, bit_of(slab, address))) {
        place.kind = PLACE_OBJECT;
    } else if (bits_has(map->cached.at, bit_of(slab, address))) {
        place.kind = PLACE_CACHE;
    }
    return place;
}

void slabs_take_inventory(const struct slab_map *map, struct inventory *inventory)
{
    vec_each (slab, &map->slabs) {
        uint8_t shift = slab->step > 1 ? (uint8_t)(64 - __builtin_clzll(slab->step - 1)) : 0;
        if (slab->slots)
            memcpy(inventory_add(inventory, slab->first, slab->size, slab->slots,
                                 (struct rounding){shift, shift}),
                   &vec_at(&map->live, slab->first_word), words_of(slab) * sizeof(uint64_t));
    }
    vec_each (region, &map->regions)
        inventory_claim(inventory, *region);
    vec_each (table, &map->tables)
        inventory_claim(inventory, *table);
    fault_log_to_inventory(&map->log, inventory);
}
