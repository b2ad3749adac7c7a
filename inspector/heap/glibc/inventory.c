#include "heap/glibc/inventory.h"

#include "base/ranges.h"
#include "base/sort.h"
#include "heap/glibc/arenas.h"

/* This many bytes above a thread's stack pointer are taken for the frames of malloc or free. A
 * larger figure would take in the program's own frames, whose stale words would hide leaks. */
enum { FRAMES_OF_MALLOC = 320 };
/* A longer stretch would weigh as one object, and join the structures that run through it. */
enum { MAX_TORN_STRETCH = 4 << 20 };

/* A request is rounded up to 16 bytes, and a chunk is not split if the rest would be smaller than
 * MINSIZE, which is 32. A chunk from mmap is rounded up to a page, and may be aligned within
 * another. */
static const struct rounding chunk_rounding = {.max_shift = 5, .usual_shift = 4};
static const struct rounding mapped_rounding = {.max_shift = 13, .usual_shift = 12};

struct listing {
    struct inventory *inventory;
    range_vec unknown;
    const struct target *target;
};

/* In a torn copy, a free chunk that a recent pointer leads to may have been live at the instant of
 * the roots, and a stretch that makes no sense is live chunks as a rule. If they did not count,
 * each would cut the list that runs through it. */
static bool may_have_been_live(const struct target *target, const struct chunk *chunk)
{
    if (chunk->state == CHUNK_UNKNOWN)
        return target_is_approximate(target) &&
               chunk->range.end - chunk->range.start >= MIN_CHUNK_SIZE &&
               chunk->range.end - chunk->range.start <= MAX_TORN_STRETCH;
    /* glibc's own links point at headers, and so at no usable byte but the last word of a chunk. */
    const u64_vec *targets = &target->recent_targets;
    size_t first = lower_bound(targets->at, targets->len, chunk->usable.start);
    return (chunk->state == CHUNK_FREE || chunk->state == CHUNK_FAST) &&
           chunk->range.end - chunk->range.start <= MAX_TORN_STRETCH && first < targets->len &&
           targets->at[first] < chunk->range.end;
}

static void list_chunk(void *context, const struct chunk *chunk)
{
    struct listing *listing = context;
    struct range usable = chunk->usable;
    bool is_live = chunk->state == CHUNK_LIVE;
    if (may_have_been_live(listing->target, chunk))
        inventory_add_chunk(listing->inventory, usable, true, chunk_rounding);
    else if (chunk->state == CHUNK_UNKNOWN)
        vec_push(&listing->unknown, chunk->range);
    else if (chunk->is_mapped)
        *inventory_add(listing->inventory, usable.start, usable.end - usable.start, 1,
                       mapped_rounding) = is_live;
    else if (chunk->state != CHUNK_TOP && chunk->state < CHUNK_OWN)
        inventory_add_chunk(listing->inventory, usable, is_live, chunk_rounding);
}

static bool add_in_flight(void *context, uint64_t address, const uint64_t *words)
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

/* malloc and free refer to a chunk by its header. So while a thread is inside them, the only
 * pointer to an object may point just before it, and the object would look lost. */
static void list_in_flight(const struct walk *walk, u64_vec *in_flight)
{
    const struct heap *heap = &walk->glibc->heap;
    const struct target *target = heap->scope->target;
    vec_each (thread, &target->threads) {
        if (!range_has(heap->module, thread_instruction(thread, target->machine)) ||
            (thread_is_in_system_call(thread, target->machine) &&
             !waits_for_an_arena(walk, thread)))
            continue;
        for (size_t i = 0; i < MAX_REGISTERS; i++)
            add_in_flight(in_flight, 0, &thread->registers[i]);
        memory_scan(walk->memory,
                    (struct range){thread->in_stack, thread->in_stack + FRAMES_OF_MALLOC},
                    add_in_flight, in_flight);
    }
}

/* What the walk passed over is left unclaimed, so that its pointers count as roots. */
void glibc_take_inventory(const struct heap *heap, const struct memory *memory,
                          struct inventory *inventory)
{
    struct listing listing = {.inventory = inventory, .target = heap->scope->target};
    ranges_merge(&inventory->claimed);
    CLEANUP(walk_free)
    struct walk walk = {.glibc = glibc_of(heap),
                        .memory = memory,
                        .foreign = &inventory->claimed,
                        .visit = list_chunk,
                        .context = &listing,
                        .notes = &inventory->notes,
                        .damage = &inventory->damage};
    arenas_walk(&walk);
    ranges_merge(&listing.unknown);
    vec_each (region, &walk.regions)
        for (struct range part; ranges_next_outside(&listing.unknown, region, &part);)
            inventory_claim(inventory, part);
    vec_each (arena, &walk.arenas)
        vec_push(&inventory->list_heads,
                 {arena->address, arena->address + arena_bytes(walk.glibc)});
    list_in_flight(&walk, &inventory->in_flight);
    inventory->faults += walk.faults;
    vec_free(&listing.unknown);
}
