/* Two toy allocators and their readers, as an example of all that a new allocator needs.
 *
 * Each toy cuts one block into 64 equal slots, and has a bit for each slot that is live. The block
 * of "slabs" is a mapping of its own. The block of "pool" is one live slot of "slabs", so that heap
 * is nested. The target is a fork of the test, so the readers know where the two records lie. */
#pragma once

#include "heap/allocator.h"

enum { TOY_SLOTS = 64 };

/* The record is a global, and so a root. It keeps its block's address inverted, since the address
 * itself would hold the first slot. */
struct toy_record {
    uint64_t inverted_block, slot_size, live;
};
static struct toy_record toy_slabs, toy_pool;

static inline void *toy_allocate(struct toy_record *record)
{
    unsigned slot = (unsigned)__builtin_ctzll(~record->live);
    record->live |= 1ULL << slot;
    return (void *)(~record->inverted_block + slot * record->slot_size);
}

/* The rest of this file is what would go into inspector/heap/. */

enum { TOY_UNUSED = STATE_LIVE + 1 };

static const struct census_terms toy_terms = {
    {{"live", "taken", "live objects", MEMORY_LIVE, true},
     {"vacant", "vacant", "slots without an object", MEMORY_FREE, true}},
    .runs = "blocks"};

static inline struct toy_record toy_read_record(const struct heap *heap,
                                                const struct memory *memory)
{
    struct toy_record record = {0};
    memory_read(memory, heap->anchor, &record, sizeof record);
    return record;
}

static inline struct range toy_block(struct toy_record record)
{
    return (struct range){~record.inverted_block,
                          ~record.inverted_block + TOY_SLOTS * record.slot_size};
}

static inline void toy_find_at(const struct toy_record *address, const struct heap_scope *scope,
                               heap_vec *heaps)
{
    struct heap *heap = alloc_zeroed(1, sizeof *heap);
    *heap = (struct heap){.anchor = (uint64_t)address, .has_census = true, .is_proved = true};
    const struct memory *memory = &scope->target->memory;
    struct place place;
    const struct heap *parent =
        heaps_locate(heaps, memory, toy_block(toy_read_record(heap, memory)).start, &place);
    heap->parent = parent && place.kind == PLACE_OBJECT ? parent->anchor : 0;
    vec_push(heaps, heap);
}

static inline void toy_find_slabs(const struct heap_scope *scope, heap_vec *heaps)
{
    toy_find_at(&toy_slabs, scope, heaps);
}

static inline void toy_find_pool(const struct heap_scope *scope, heap_vec *heaps)
{
    toy_find_at(&toy_pool, scope, heaps);
}

static inline void toy_count(const struct heap *heap, const struct memory *memory,
                             struct census *census)
{
    struct toy_record record = toy_read_record(heap, memory);
    struct usage *usage = census_cell(census, 0, record.slot_size);
    usage->live_objects = (uint64_t)__builtin_popcountll(record.live);
    usage->bytes[STATE_LIVE] = usage->allocated = usage->live_objects * record.slot_size;
    usage->bytes[TOY_UNUSED] = (TOY_SLOTS - usage->live_objects) * record.slot_size;
    census->extents = 1;
    census_claim(census, toy_block(record));
    census_add_up(census);
}

static inline struct place toy_find_address(const struct heap *heap, const struct memory *memory,
                                            uint64_t address, note_vec *notes)
{
    (void)notes;
    struct toy_record record = toy_read_record(heap, memory);
    struct range block = toy_block(record);
    if (!range_has(block, address))
        return (struct place){.kind = PLACE_OUTSIDE};
    uint64_t slot = (address - block.start) / record.slot_size,
             start = block.start + slot * record.slot_size;
    return (struct place){.kind = record.live >> slot & 1 ? PLACE_OBJECT : PLACE_FREE,
                          .range = {start, start + record.slot_size}};
}

static inline void toy_take_inventory(const struct heap *heap, const struct memory *memory,
                                      struct inventory *inventory)
{
    struct toy_record record = toy_read_record(heap, memory);
    struct range block = toy_block(record);
    inventory_add_block(inventory, block.start);
    inventory_claim(inventory, block);
    *inventory_add(inventory, block.start, record.slot_size, TOY_SLOTS, ROUNDING_TO_WORDS) =
        record.live;
}

#define TOY_ALLOCATOR(its_name, its_find)                                                          \
    {                                                                                              \
        .name = (its_name), .terms = &toy_terms, .heap_bytes = sizeof(struct heap),                \
        .find = (its_find), .count = toy_count, .find_address = toy_find_address,                  \
        .take_inventory = toy_take_inventory                                                       \
    }

static const struct allocator toy_slabs_allocator = TOY_ALLOCATOR("slabs", toy_find_slabs),
                              toy_pool_allocator = TOY_ALLOCATOR("pool", toy_find_pool);
static const struct allocator *const toy_allocators[] = {&toy_slabs_allocator, &toy_pool_allocator,
                                                         NULL};
