/* glibc's row of functions. */
#include "heap/glibc/allocator.h"

#include "base/ranges.h"
#include "base/text.h"
#include "base/units.h"
#include "heap/glibc/arenas.h"
#include "heap/glibc/count.h"
#include "heap/glibc/find.h"

enum { MOST_HEAPS = 16, FRAMES_OF_MALLOC = 320 };

static bool is_libc(const struct module *module)
{
    return starts_with(path_base(module->path), "libc.so") ||
           starts_with(path_base(module->path), "libc-2.");
}

/* Without a library of that name, the program is static, or its libraries were renamed. */
static void find(const struct heap_scope *scope, heap_vec *heaps)
{
    bool has_libc = false;
    size_t most = heaps->len + MOST_HEAPS;
    vec_each (module, &scope->modules->list)
        has_libc |= is_libc(module);
    vec_each (module, &scope->modules->list) {
        struct glibc glibc;
        bool is_static = module->is_main && module->has_header && !module->header.dynamic;
        if ((has_libc && !is_libc(module) && !is_static) || heaps->len == most ||
            !glibc_find_in(scope, module, &glibc))
            continue;
        glibc.heap.allocator = &glibc_allocator;
        vec_push(heaps, memcpy(alloc_zeroed(1, sizeof glibc), &glibc, sizeof glibc));
    }
}

static void describe(const struct heap *heap, struct heap_info *info)
{
    const struct glibc *glibc = glibc_of(heap);
    info->version = text_copy("");
    if (!heap->has_census)
        return;
    info->layout =
        text_copy(glibc->bins_offset == BINS_WITHOUT ? "without fast bins, as from 2.43 on"
                                                     : "with fast bins, as up to 2.42");
    vec_push(&info->offsets, {text_copy("bins"), glibc->bins_offset});
    vec_push(&info->roots, {text_copy("main_arena"), glibc->main_arena});
    vec_push(&info->roots, {text_copy("mp_"), glibc->settings});
}

static void explain_no_census(const struct heap *heap, struct error *why)
{
    error_set(why, ERROR_OTHER,
              "the main arena of the glibc in %s is overwritten, or is not that of 2.28 to 2.43; "
              "'heapinspect threads' still works",
              path_base(heap_module_path(heap)));
}

struct question {
    uint64_t address;
    struct place place;
};

static void answer(void *context, const struct chunk *chunk)
{
    static const enum place_kind kinds[] = {
        [CHUNK_LIVE] = PLACE_OBJECT,    [CHUNK_CACHED] = PLACE_CACHE,
        [CHUNK_FAST] = PLACE_FREE,      [CHUNK_FREE] = PLACE_FREE,
        [CHUNK_TOP] = PLACE_FREE,       [CHUNK_CACHE] = PLACE_METADATA,
        [CHUNK_OWN] = PLACE_METADATA,   [CHUNK_RESERVED] = PLACE_FREE,
        [CHUNK_UNKNOWN] = PLACE_DAMAGED};
    struct question *question = context;
    /* An object reaches into the header of the next chunk. */
    if (range_has(chunk->usable, question->address))
        question->place = (struct place){kinds[chunk->state], chunk->usable, chunk->arena,
                                         chunk->state == CHUNK_UNKNOWN};
    else if (range_has(chunk->range, question->address) && question->place.kind == PLACE_OUTSIDE)
        question->place = (struct place){PLACE_METADATA, chunk->range, chunk->arena, false};
}

static struct place find_address(const struct heap *heap, const struct memory *memory,
                                 uint64_t address, note_vec *notes)
{
    struct question question = {.address = address};
    CLEANUP(walk_free)
    struct walk walk = {.glibc = glibc_of(heap),
                        .memory = memory,
                        .visit = answer,
                        .context = &question,
                        .notes = notes};
    arenas_walk(&walk);
    return question.place;
}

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
        *inventory_add_rounded(listing->inventory, chunk->usable, 2 * PAGE) = 1;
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
        for (size_t i = 0; i < MOST_REGISTERS; i++)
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
        for (size_t i = 0; i < MOST_REGISTERS; i++)
            add_passing(passing, 0, &thread->registers[i]);
        memory_scan(walk->memory,
                    (struct range){thread->in_stack, thread->in_stack + FRAMES_OF_MALLOC},
                    add_passing, passing);
    }
}

/* What the walk passed over is left unclaimed, so that its pointers count as roots. */
static void take_inventory(const struct heap *heap, const struct memory *memory,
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

const struct allocator glibc_allocator = {
    .name = "glibc",
    .heap_bytes = sizeof(struct glibc),
    .find = find,
    .describe = describe,
    .explain_no_census = explain_no_census,
    .count = glibc_count,
    .find_address = find_address,
    .take_inventory = take_inventory,
};
