#include "heap/jemalloc/prof/walk.h"

#include "base/parallel.h"
#include "base/window.h"
#include "heap/jemalloc/prof/walk_state.h"

/* With fewer stacks, a second thread would cost more to start than it saves. */
enum { STACKS_WORTH_A_THREAD = 4096 };
/* Bounds the cells of all tables together, since damage can make each table claim to be huge. */
#define MAX_CELLS (1ULL << 28)

/* A lost tdata cannot say whether prof.reset expired it. But a later tdata of the same thread, with
 * a higher thr_discrim, shows that it did. This drops the records of such tdatas. */
static void drop_superseded(struct walk *walk)
{
    struct prof_tables *tables = walk->tables;
    CLEANUP(map_free) struct map newest = {0};
    for (size_t i = 0; i < walk->threads.len; i++) {
        uint32_t *discrim = map_at(&newest, tables->threads.at[i].uid);
        if (*discrim == NONE || *discrim < walk->threads.at[i].discrim)
            *discrim = (uint32_t)walk->threads.at[i].discrim;
    }
    size_t kept = 0;
    vec_each (record, &tables->records) {
        const struct thread_state *state = &walk->threads.at[record->thread];
        if (!state->is_lost ||
            state->discrim == map_get(&newest, tables->threads.at[record->thread].uid))
            tables->records.at[kept++] = *record;
    }
    tables->records.len = kept;
}

/* Returns the smallest period that explains 5.3's unbiased counters, or 0. Any small object pins
 * the period down. */
static uint64_t infer_period(const struct walk *walk)
{
    for (uint64_t period = 1; period < 1ULL << 48; period *= 2) {
        size_t misfits = 0;
        vec_each (record, &walk->tables->records)
            misfits += !counters_are_possible(walk->reader.layout, record->live, period);
        if (!misfits)
            return period;
    }
    return 0;
}

static struct walk begin(struct reader reader, struct prof_tables *tables)
{
    const struct layout *layout = reader.layout;

    *tables = (struct prof_tables){
        .samples = {.period = period_read(reader),
                    .is_paused = flag_read(reader, ROOT_PROF_ACTIVE) == FLAG_CLEAR},
        .started_late = flag_read(reader, ROOT_OPT_PROF_ACTIVE) == FLAG_CLEAR,
        .frame_limit = frame_limit_read(reader),
        .samples_first = layout->quirks.samples_first_allocation &&
                         flag_read(reader, ROOT_OPT_PROF_ACTIVE) != FLAG_CLEAR &&
                         flag_read(reader, ROOT_OPT_THREAD_ACTIVE) != FLAG_CLEAR,
        .has_unbiased = layout_has(layout, TCTX_CURBYTES_UNBIASED),
        .large_sizes_in_pages = layout->quirks.large_sizes_in_pages,
    };
    return (struct walk){.reader = reader, .tables = tables, .cells_left = MAX_CELLS};
}

static void walk_free(struct walk *walk)
{
    vec_free(&walk->threads);
    map_free(&walk->thread_of_tdata);
    map_free(&walk->stack_of_gctx);
    map_free(&walk->known_locks);
    u64_vec *lists[] = {&walk->listed,      &walk->linked, &walk->expanded,
                        &walk->stack_locks, &walk->wanted, &walk->wanted_by_dropped};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        vec_free(lists[i]);
}

static void attach_stacks(struct walk *walk)
{
    for (size_t i = 0; i < walk->wanted.len; i++)
        if (walk->tables->records.at[i].stack == NONE)
            walk->tables->records.at[i].stack = walk_stack_of(walk, walk->wanted.at[i]);
    for (size_t i = 0; !walk->by_threads_alone && i < walk->wanted_by_dropped.len; i++)
        walk_stack_of(walk, walk->wanted_by_dropped.at[i]);
    vec_free(&walk->wanted);
}

static void conclude(struct walk *walk)
{
    struct prof_tables *tables = walk->tables;
    drop_superseded(walk);
    if (!tables->samples.period && tables->has_unbiased && tables->records.len)
        tables->samples.period = infer_period(walk);
    prof_validate(walk);
    tables->samples.record_count = tables->records.len;
    tables->samples.thread_count = tables->threads.len;
}

static void take_stacks(struct prof_tables *tables, struct prof_tables *from)
{
    struct prof_tables empty = *tables;
    tables->stacks = from->stacks;
    tables->frames = from->frames;
    tables->addresses = from->addresses;
    tables->index_of_address = from->index_of_address;
    tables->frame_limit = from->frame_limit;
    tables->samples.own_bytes += from->samples.own_bytes;
    vec_append(&tables->hash_tables, from->hash_tables.at, from->hash_tables.len);
    from->stacks = empty.stacks;
    from->frames = empty.frames;
    from->addresses = empty.addresses;
    from->index_of_address = empty.index_of_address;
}

static void load_one_side(void *context, size_t side, size_t worker)
{
    (void)worker;
    (side ? walk_listed_records : walk_listed_stacks)((struct walk *)context + side);
}

/* Reads bt2gctx and the threads' tables, each into a walk of its own, and merges the walks. The two
 * run in parallel if the memory can be shared between threads. */
static void load_both_sides(struct walk *walk)
{
    CLEANUP(tables_free) struct prof_tables of_stacks = {.frame_limit = walk->tables->frame_limit};
    struct walk sides[] = {{.reader = walk->reader, .tables = &of_stacks, .cells_left = MAX_CELLS},
                           *walk};
    struct window windows[COUNT_OF(sides)];
    struct ckh table;
    if (walk->reader.memory->read_shared &&
        ckh_read(walk->reader, walk->reader.layout->root[ROOT_BT2GCTX], &table) == SOUND &&
        table.count >= STACKS_WORTH_A_THREAD) {
        for (size_t i = 0; i < COUNT_OF(sides); i++) {
            window_open(&windows[i], walk->reader.memory);
            sides[i].reader.memory = &windows[i].memory;
        }
        parallel_for(COUNT_OF(sides), load_one_side, sides);
    } else {
        load_one_side(sides, 0, 0);
        load_one_side(sides, 1, 0);
    }
    sides[1].reader = walk->reader;
    *walk = sides[1];
    take_stacks(walk->tables, &of_stacks);
    vec_append(&walk->linked, sides->linked.at, sides->linked.len);
    vec_each (lock, &sides->stack_locks)
        if (map_add(&walk->known_locks, *lock))
            vec_push(&walk->stack_locks, *lock);
    walk->listed_stacks = sides->listed_stacks;
    walk->bt2gctx = sides->bt2gctx;
    walk->bt2gctx_status = sides->bt2gctx_status;
    walk->bad_stack_cells = sides->bad_stack_cells;
    walk->unreadable += sides->unreadable;
    walk->too_large |= sides->too_large;
    walk_free(sides);
}

void prof_walk(struct reader reader, const u64_vec *hints, struct prof_tables *tables)
{
    CLEANUP(walk_free) struct walk walk = begin(reader, tables);
    load_both_sides(&walk);
    attach_stacks(&walk);
    walk_other_records(&walk, hints);
    walk.unlinked = walk_count_unlinked(&walk);
    conclude(&walk);
}

void prof_learn(struct reader reader, struct page_cache *scratch, struct prof_tables *tables)
{
    CLEANUP(walk_free) struct walk walk = begin(reader, tables);
    walk.by_threads_alone = true;
    walk.scratch = scratch;
    walk_listed_records(&walk);
    vec_each (record, &tables->records)
        vec_push(&tables->known, {record->tctx, record->uid, NONE, record->thread});
    vec_free(&tables->records);
    vec_free(&tables->accumulated);

    /* Keep only bt2gctx's share of the profiler's own memory. prof_walk_news() counts the threads'
     * share again. */
    struct ckh stacks;
    bool has_table = ckh_read(reader, reader.layout->root[ROOT_BT2GCTX], &stacks) == SOUND;
    tables->samples.own_bytes = has_table ? stacks.cells * CELL_BYTES : 0;
    tables->hash_tables.len = 0;
    if (has_table)
        vec_push(&tables->hash_tables, stacks.tab);
    AUTO_VEC u64_vec addresses = {0};
    vec_append(&addresses, walk.wanted.at, walk.wanted.len);
    walk_load_stacks(&walk, &addresses);
    for (size_t i = 0; i < walk.wanted.len; i++)
        tables->known.at[i].stack = walk_stack_of(&walk, walk.wanted.at[i]);
    tables->thread_of_tdata = walk.thread_of_tdata;
    walk.thread_of_tdata = (struct map){0};
}

static bool is_as_learned(const struct walk *walk, size_t index, const struct prof_tables *learned,
                          const struct known_record *known)
{
    const struct prof_record *record = &walk->tables->records.at[index];
    const struct prof_thread *now = &walk->tables->threads.at[record->thread],
                             *then = &learned->threads.at[known->thread];
    return known->tctx == record->tctx && known->uid == record->uid && now->uid == then->uid &&
           now->discrim == then->discrim && known->stack != NONE &&
           vec_at(&walk->tables->stacks, known->stack).gctx == vec_at(&walk->wanted, index);
}

void prof_walk_news(struct reader reader, struct prof_tables *learned, struct prof_tables *tables)
{
    CLEANUP(walk_free) struct walk walk = begin(reader, tables);
    walk.by_threads_alone = true;
    take_stacks(tables, learned);
    walk_listed_records(&walk);
    for (size_t i = 0, next = 0; i < tables->records.len; i++) {
        while (next < learned->known.len &&
               learned->known.at[next].tctx < tables->records.at[i].tctx)
            next++;
        if (next < learned->known.len && is_as_learned(&walk, i, learned, &learned->known.at[next]))
            tables->records.at[i].stack = learned->known.at[next].stack;
    }
    /* Read the stacks that were not learned from the copy. */
    attach_stacks(&walk);
    conclude(&walk);
}
