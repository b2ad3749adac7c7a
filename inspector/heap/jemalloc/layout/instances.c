#include "heap/jemalloc/layout/instances.h"

#include "base/map.h"
#include "heap/jemalloc/layout/infer_arena.h"
#include "heap/jemalloc/layout/infer_page_map.h"
#include "heap/jemalloc/pages/arenas.h"
#include "heap/jemalloc/pages/base.h"

/* The limits bound the time spent on a program that keeps many pointers into jemalloc's metadata.
 * `arenas` is read ARENAS_AT_ONCE entries at a time, so that a missing page costs only its own
 * entries. */
enum { MAX_INSTANCES = 16, MAX_ROOTS_TRIED = 256, MAX_ARRAYS_TRIED = 8, ARENAS_AT_ONCE = 8 };

struct finder {
    const struct memory *memory;
    const pointer_vec *pointers;
    struct range data;
    range_vec blocks; /* of the first bases that were found */
};

static void add_block(void *context, const struct block *block)
{
    vec_push((range_vec *)context, block->pages);
}

static bool in_blocks(const range_vec *blocks, size_t first, uint64_t address)
{
    for (size_t i = first; i < blocks->len; i++)
        if (range_has(blocks->at[i], address))
            return true;
    return false;
}

/* Returns whether the array `arenas` starts at `address`. The static `a0` also points at arena 0,
 * but is followed by other variables. */
static bool starts_arenas(const struct memory *memory, uint64_t address)
{
    uint64_t arenas[MAX_ARENAS + ARENAS_AT_ONCE] = {0};
    size_t sound = 1, stray = 0;
    if (address % 64)
        return false;
    /* A page of it may be missing from a core, but not most of it. */
    size_t absent = 0;
    for (size_t i = 0; i < MAX_ARENAS; i += ARENAS_AT_ONCE)
        absent += memory_read(memory, address + 8 * i, arenas + i, sizeof *arenas * ARENAS_AT_ONCE)
                      ? 0
                      : ARENAS_AT_ONCE;
    if (absent > MAX_ARENAS / 4)
        return false;
    for (unsigned i = 1; i < MAX_ARENAS && stray <= sound; i++) {
        struct base base;
        if (arenas[i])
            *(base_around(memory, arenas[i], &base) && base.arena == i ? &sound : &stray) += 1;
    }
    return stray <= sound;
}

/* Returns the address of `arenas`, or 0. Globals point at other structs in the base's first block
 * too. Arena 0 is the last of those structs that starts before the block's pointer to the base. */
static uint64_t find_arenas(const struct finder *finder, struct base base)
{
    uint64_t inside = arena_find_base_pointer(finder->memory, base.address), arena = 0;
    size_t tried = 0;
    vec_each (pointer, finder->pointers)
        if (pointer->value > base.address && pointer->value <= inside)
            arena = MAX(arena, pointer->value);
    vec_each (pointer, finder->pointers)
        if (pointer->value == arena && tried++ < MAX_ARRAYS_TRIED &&
            starts_arenas(finder->memory, pointer->address))
            return pointer->address;
    return 0;
}

/* Returns the rtree root with the most nodes. A stray pointer to a leaf implies a second root, but
 * one that has only that leaf. */
static struct page_map find_root(const struct finder *finder, size_t first_block, bool is_lone)
{
    struct page_map best = {0}, map;
    size_t max_nodes = 0, tried = 0;
    vec_each (pointer, finder->pointers) {
        bool is_known = max_nodes > 1 && range_has(page_map_root(best), pointer->address);
        if (is_known || pointer->is_lone != is_lone ||
            !in_blocks(&finder->blocks, first_block, pointer->value) || tried++ >= MAX_ROOTS_TRIED)
            continue;
        size_t nodes = infer_page_map(finder->memory, pointer->address, finder->data, &map);
        if (nodes > max_nodes) {
            max_nodes = nodes;
            best = map;
        }
    }
    return best;
}

/* Lone pointers are tried first. Only in an rtree of three levels does the entry for a usual
 * address lie near the start of the root. */
static struct page_map find_page_map(const struct finder *finder, size_t first_block)
{
    struct page_map map = find_root(finder, first_block, true);
    return map.root ? map : find_root(finder, first_block, false);
}

static void find_by_bases(struct finder *finder, instance_vec *found)
{
    CLEANUP(map_free) struct map seen = {0};
    vec_each (pointer, finder->pointers) {
        struct base base;
        if (found->len == MAX_INSTANCES || !map_add(&seen, pointer->value / BLOCK_ALIGNMENT) ||
            !base_around(finder->memory, pointer->value, &base) || base.arena)
            continue;
        size_t first_block = finder->blocks.len;
        if (!blocks_each(finder->memory, memory_pointer(finder->memory, base.list), add_block,
                         &finder->blocks))
            vec_push(&finder->blocks, {0, ADDRESS_LIMIT}); /* the rest may be anywhere */
        struct instance instance = {find_arenas(finder, base), find_page_map(finder, first_block),
                                    true};
        if (instance_anchor(&instance))
            vec_push(found, instance);
    }
}

/* The fallback for when the base's first block is damaged. It finds at most one instance, because
 * without the chain of blocks a second jemalloc cannot be told from a stray pointer. */
static void find_by_page_map(const struct finder *finder, instance_vec *found)
{
    struct finder anywhere = *finder;
    anywhere.blocks = (range_vec){&(struct range){0, ADDRESS_LIMIT}, 1, 1};
    struct instance instance = {0, find_page_map(&anywhere, 0), false};
    if (instance.map.root)
        vec_push(found, instance);
}

void instances_find(const struct memory *memory, const pointer_vec *pointers, struct range data,
                    instance_vec *found)
{
    struct finder finder = {memory, pointers, data, {0}};
    find_by_bases(&finder, found);
    if (!found->len)
        find_by_page_map(&finder, found);
    vec_free(&finder.blocks);
}
