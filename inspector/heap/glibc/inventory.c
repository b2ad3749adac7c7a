#include "heap/glibc/inventory.h"

#include "base/ranges.h"
#include "base/units.h"
#include "heap/glibc/arenas.h"

enum { FRAMES_OF_MALLOC = 320 };

struct listing {
    struct inventory *inventory;
    range_vec unknown;
};

static void list_chunk(void *context, const struct chunk *chunk)
{
    struct listing *listing = context;
    if (chunk->state == CHUNK_UNKNOWN)
        vec_push(&listing->unknown, chunk->range);
    else if (chunk->is_mapped)
        *inventory_add_rounded(listing->inventory, chunk->usable, 2 * PAGE) =
            chunk->state == CHUNK_LIVE;
    else if (chunk->state != CHUNK_TOP && chunk->state < CHUNK_OWN)
        inventory_add_chunk(listing->inventory, chunk->usable, chunk->state == CHUNK_LIVE);
}

static bool add_passing(void *context, uint64_t address, const uint64_t *words)
{
    (void)address;
    if (words[0] % CHUNK_UNIT == 0)
        vec_push((u64_vec *)context, words[0] + CHUNK_HEADER);
    return true;
}

static bool waits_for_an_arena(const struct walk *walk, const struct thread *thread)
{
    vec_each (arena, &walk->arenas)
        for (size_t i = 0; i < MAX_REGISTERS; i++)
            if (thread->registers[i] == arena->address)
                return true;
    return false;
}

/* malloc and free know an object by its header. */
static void list_passing(const struct walk *walk, u64_vec *passing)
{
    const struct heap *heap = &walk->glibc->heap;
    const struct target *target = heap->scope->target;
    vec_each (thread, &target->threads) {
        if (!range_has(heap->module, thread_instruction(thread, target->machine)) ||
            (thread_is_in_system_call(thread, target->machine) &&
             !waits_for_an_arena(walk, thread)))
            continue;
        for (size_t i = 0; i < MAX_REGISTERS; i++)
            add_passing(passing, 0, &thread->registers[i]);
        memory_scan(walk->memory,
                    (struct range){thread->in_stack, thread->in_stack + FRAMES_OF_MALLOC},
                    add_passing, passing);
    }
}

/* What the walk passed over is left unclaimed, so that its pointers count as roots. */
void glibc_take_inventory(const struct heap *heap, const struct memory *memory,
                          struct inventory *inventory)
{
    struct listing listing = {.inventory = inventory};
    ranges_merge(&inventory->claimed);
    CLEANUP(walk_free)
    struct walk walk = {.glibc = glibc_of(heap),
                        .memory = memory,
                        .foreign = &inventory->claimed,
                        .visit = list_chunk,
                        .context = &listing,
                        .notes = &inventory->notes};
    arenas_walk(&walk);
    ranges_merge(&listing.unknown);
    vec_each (region, &walk.regions)
        for (struct range part; ranges_next_outside(&listing.unknown, region, &part);)
            inventory_claim(inventory, part);
    vec_each (arena, &walk.arenas)
        vec_push(&inventory->list_heads,
                 {arena->address, arena->address + arena_bytes(walk.glibc)});
    list_passing(&walk, &inventory->passing);
    inventory->faults += walk.faults;
    vec_free(&listing.unknown);
}
