/* The stacks' side of a walk: reads gctxs and their return addresses. */
#include "base/sort.h"
#include "heap/jemalloc/prof/walk_state.h"

/* LOST marks a gctx that was tried and cannot be read. The usual values only size the first
 * allocations and fetches. */
enum { LOST = NONE - 1, USUAL_DEPTH = 32, USUAL_ADDRESSES = 500 };
/* Bounds the frames of all stacks together to 1 GiB of our memory. */
#define MAX_FRAMES_IN_ALL (1ULL << 28)

static void add_frames(struct prof_tables *tables, const uint64_t *addresses, uint32_t depth)
{
    uint32_t *indexes = vec_extend(&tables->frames, depth);
    for (uint32_t i = 0; i < depth; i++) {
        /* Nearly all addresses are known already. The inner loop handles those, with a copy of the
         * map that can stay in registers. */
        for (const struct map known = tables->index_of_address;
             i < depth && (indexes[i] = map_get(&known, addresses[i])) != NONE;)
            i++;
        if (i < depth)
            indexes[i] = tables_address(tables, addresses[i]);
    }
}

static uint32_t load_stack(struct walk *walk, uint64_t address)
{
    struct prof_tables *tables = walk->tables;
    uint64_t vec = layout_offset(walk->reader.layout, GCTX_VEC), frames[MAX_FRAMES];
    struct gctx gctx;
    enum read_status status = gctx_read(walk->reader, address, &gctx);
    if (status == SOUND &&
        !memory_read(walk->reader.memory, address + vec, frames, gctx.depth * sizeof *frames))
        status = UNREADABLE;
    walk->unreadable += status == UNREADABLE;
    walk->too_large |= tables->frames.len > MAX_FRAMES_IN_ALL;
    if (status != SOUND || tables->frames.len > MAX_FRAMES_IN_ALL)
        return LOST;

    vec_push(&tables->stacks, {address, (uint32_t)tables->frames.len, gctx.depth});
    add_frames(tables, frames, gctx.depth);
    if (gctx.depth > tables->frame_limit)
        tables->frame_limit = NONE; /* this build has another limit */
    if (gctx.tctxs && !walk->by_threads_alone)
        vec_push(&walk->linked, gctx.tctxs);
    if (map_add(&walk->known_locks, gctx.lock))
        vec_push(&walk->stack_locks, gctx.lock);
    tables->samples.own_bytes += walk_rounded_size(vec + gctx.depth * sizeof *frames);
    return (uint32_t)tables->stacks.len - 1;
}

/* The gctxs are read in address order, so that each block of a core is read once. */
void walk_load_stacks(struct walk *walk, u64_vec *addresses)
{
    sort_unique(addresses);
    map_reserve(&walk->tables->index_of_address, USUAL_ADDRESSES);
    vec_reserve(&walk->tables->stacks, addresses->len);
    /* Reserve generously: untouched pages cost nothing, while growing would copy all the frames. */
    vec_reserve(&walk->tables->frames, addresses->len * 2 * USUAL_DEPTH);
    vec_each (address, addresses) {
        walk_fetch_batch(walk, addresses, address,
                         layout_offset(walk->reader.layout, GCTX_VEC) +
                             USUAL_DEPTH * sizeof *address);
        walk->bad_stack_cells += load_stack(walk, *address) == LOST;
    }
    walk->listed_stacks = walk->tables->stacks.len;
}

void walk_listed_stacks(struct walk *walk)
{
    walk->bt2gctx_status =
        ckh_read(walk->reader, walk->reader.layout->root[ROOT_BT2GCTX], &walk->bt2gctx);
    if (walk->bt2gctx_status != SOUND)
        return;
    AUTO_VEC u64_vec addresses = {0};
    walk->bad_stack_cells = walk_read_table(walk, &walk->bt2gctx, &addresses, true);
    walk_load_stacks(walk, &addresses);
}

static uint32_t stack_of(struct walk *walk, uint64_t gctx)
{
    /* A record and its stack are made together, so their addresses tend to be in the same order. */
    const struct prof_stack *stacks = walk->tables->stacks.at;
    size_t at = walk->next_stack;
    if (walk->listed_stacks && (at >= walk->listed_stacks || stacks[at].gctx != gctx))
        at = lower_bound_by(&stacks->gctx, walk->listed_stacks, sizeof *stacks, gctx);
    walk->next_stack = at + 1;
    if (at < walk->listed_stacks && stacks[at].gctx == gctx)
        return (uint32_t)at;
    uint32_t *index = map_at(&walk->stack_of_gctx, gctx);
    if (*index == NONE) {
        *index = load_stack(walk, gctx);
        walk->unlisted_stacks++;
    }
    return *index;
}

uint32_t walk_stack_of(struct walk *walk, uint64_t gctx)
{
    uint32_t stack = stack_of(walk, gctx);
    return stack == LOST ? NONE : stack;
}
