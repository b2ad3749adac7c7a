#include "heap/jemalloc/prof/walk.h"

#include "base/parallel.h"
#include "base/sort.h"
#include "base/window.h"
#include "heap/jemalloc/prof/walk_state.h"

enum origin { FROM_TABLE, FROM_TREE, FROM_HINT, ORIGINS };
enum { LOST = NONE - 1, MOST_NAME_BYTES = 256, SPARE_CELLS = 1024 };
enum { BATCH = 4096, USUAL_DEPTH = 32, STACKS_WORTH_A_THREAD = 4096 };
#define MOST_CELLS (1ULL << 28)
#define MOST_FRAMES_IN_ALL (1ULL << 28)

struct cell_sink {
    const struct layout *layout;
    u64_vec *addresses;
    bool holds_stacks;
    uint64_t expected, good, bad;
};

/* Near enough to the size class, for a figure that is only subtracted from the heap's total. */
static uint64_t rounded_size(uint64_t size)
{
    return align_up(size, MAX(16, 1ULL << (63 - __builtin_clzll((size - 1) | 4) - 2)));
}

static bool take_cell(void *context, uint64_t key, uint64_t data)
{
    struct cell_sink *sink = context;
    if (is_pointer(key) && is_pointer(data) &&
        (!sink->holds_stacks || key - data == layout_offset(sink->layout, GCTX_BT))) {
        vec_push(sink->addresses, data);
        sink->good++;
    } else {
        sink->bad++;
    }
    /* A wrong size would have us read the heap as cells. */
    return sink->good + sink->bad <= 2 * sink->expected + SPARE_CELLS &&
           sink->addresses->len < MOST_RECORDS;
}

/* Returns how many cells are malformed, missing or too many. */
static uint64_t read_table(struct walk *walk, const struct ckh *ckh, u64_vec *addresses,
                           bool holds_stacks)
{
    if (ckh->cells > walk->cells_left || addresses->len >= MOST_RECORDS) {
        walk->too_large = true;
        return 0;
    }
    walk->cells_left -= ckh->cells;
    walk->tables->table_bytes += ckh->cells * CELL_BYTES;
    vec_push(&walk->tables->hash_tables, ckh->tab);
    struct cell_sink sink = {walk->reader.layout, addresses, holds_stacks, ckh->count, 0, 0};
    walk->unreadable += !ckh_each(walk->reader, ckh, take_cell, &sink);
    return MAX(sink.bad, MAX(sink.good, ckh->count) - MIN(sink.good, ckh->count));
}

static uint32_t add_thread(struct walk *walk, uint64_t address, const struct tdata *tdata,
                           bool is_lost)
{
    struct prof_tables *tables = walk->tables;
    char name[MOST_NAME_BYTES];
    if (!memory_string(walk->reader.memory, tdata->name, name, sizeof name))
        name[0] = '\0';
    vec_push(&tables->threads, {address, tdata->uid, tdata->discrim, tdata->next_uid,
                                intern_copy(&tables->names, name), tdata->attached, tdata->expired,
                                tdata->is_inactive});
    struct thread_state state = {
        .discrim = tdata->discrim, .expected = tdata->bt2tctx.count, .is_lost = is_lost};
    if (!is_lost) {
        state.locked = mutex_is_held(walk->reader, tdata->lock);
        state.bad_cells = read_table(walk, &tdata->bt2tctx, &walk->listed, false);
        walk->someone_wants_bt2gctx |= tdata->wants_bt2gctx;
        tables->table_bytes += rounded_size(layout_offset(walk->reader.layout, TDATA_SIZE));
    }
    vec_push(&walk->threads, state);
    return *map_at(&walk->thread_of_tdata, address) = (uint32_t)walk->threads.len - 1;
}

static void add_tree_thread(void *context, uint64_t address, const struct tdata *tdata)
{
    struct walk *walk = context;
    uint32_t index = add_thread(walk, address, tdata, false);
    walk->threads.at[index].in_tree = true;
}

static uint32_t thread_of(struct walk *walk, const struct tctx *tctx)
{
    uint32_t index = map_get(&walk->thread_of_tdata, tctx->tdata);
    if (index != NONE || walk->threads.len >= MOST_THREADS)
        return index;
    struct tdata tdata;
    enum verdict verdict = tdata_read(walk->reader, tctx->tdata, &tdata);
    walk->unreadable += verdict == UNREADABLE;
    if (verdict != SOUND)
        tdata = (struct tdata){.uid = tctx->thr_uid, .discrim = tctx->thr_discrim};
    return add_thread(walk, tctx->tdata, &tdata, verdict != SOUND);
}

static uint32_t load_stack(struct walk *walk, uint64_t address)
{
    struct prof_tables *tables = walk->tables;
    uint64_t vec = layout_offset(walk->reader.layout, GCTX_VEC), frames[MOST_FRAMES];
    struct gctx gctx;
    enum verdict verdict = gctx_read(walk->reader, address, &gctx);
    if (verdict == SOUND &&
        !memory_read(walk->reader.memory, address + vec, frames, gctx.depth * sizeof *frames))
        verdict = UNREADABLE;
    walk->unreadable += verdict == UNREADABLE;
    walk->too_large |= tables->frames.len > MOST_FRAMES_IN_ALL;
    if (verdict != SOUND || tables->frames.len > MOST_FRAMES_IN_ALL)
        return LOST;

    vec_push(&tables->stacks, {address, (uint32_t)tables->frames.len, gctx.depth});
    uint32_t *indexes = vec_extend(&tables->frames, gctx.depth);
    for (uint32_t i = 0; i < gctx.depth; i++)
        indexes[i] = tables_address(tables, frames[i]);
    if (gctx.depth > tables->frame_limit)
        tables->frame_limit = NONE; /* this build has another limit */
    if (gctx.tctxs && !walk->by_threads_alone)
        vec_push(&walk->linked, gctx.tctxs);
    if (map_add(&walk->known_locks, gctx.lock))
        vec_push(&walk->stack_locks, gctx.lock);
    tables->table_bytes += rounded_size(vec + gctx.depth * sizeof *frames);
    return (uint32_t)tables->stacks.len - 1;
}

/* Keeps a copy of a process small, and has it fetch many pages in each call. */
static void fetch_batch(struct walk *walk, const u64_vec *addresses, const uint64_t *next,
                        uint64_t size)
{
    size_t done = (size_t)(next - addresses->at);
    if (!walk->scratch || done % BATCH)
        return;
    page_cache_clear(walk->scratch);
    for (size_t i = done; i < MIN(done + BATCH, addresses->len); i++)
        memory_want(walk->reader.memory, addresses->at[i], size);
}

/* In address order, each block of a core is read once. */
static void load_stacks(struct walk *walk, u64_vec *addresses)
{
    sort_unique(addresses);
    vec_reserve(&walk->tables->stacks, addresses->len);
    vec_reserve(&walk->tables->frames, addresses->len * USUAL_DEPTH);
    vec_each (address, addresses) {
        fetch_batch(walk, addresses, address,
                    layout_offset(walk->reader.layout, GCTX_VEC) + USUAL_DEPTH * sizeof *address);
        walk->bad_stack_cells += load_stack(walk, *address) == LOST;
    }
    walk->listed_stacks = walk->tables->stacks.len;
}

static void load_listed_stacks(struct walk *walk)
{
    walk->bt2gctx_verdict =
        ckh_read(walk->reader, walk->reader.layout->root[ROOT_BT2GCTX], &walk->bt2gctx);
    if (walk->bt2gctx_verdict != SOUND)
        return;
    AUTO_VEC u64_vec addresses = {0};
    walk->bad_stack_cells = read_table(walk, &walk->bt2gctx, &addresses, true);
    load_stacks(walk, &addresses);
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

static void follow_links(struct walk *walk, const struct tctx *tctx)
{
    if (walk->by_threads_alone)
        return;
    if (tctx->left)
        vec_push(&walk->linked, tctx->left);
    if (tctx->right)
        vec_push(&walk->linked, tctx->right);
}

/* A thread that holds its lock may have updated only some of the counters: one object's worth. */
static bool mend_counters(const struct walk *walk, struct counters *counters, bool locked)
{
    if (counters_are_possible(walk->reader.layout, *counters, walk->tables->samples.period))
        return true;
    if (!locked || counters->objects > counters->bytes + 1 ||
        (counters->bytes | counters->unbiased_bytes | counters->shifted_unbiased_objects) >> 56)
        return false;
    if (!counters->objects || !counters->bytes)
        *counters = (struct counters){0};
    return true;
}

/* Returns whether it is kept, as yet without its stack. */
static bool keep_record(struct walk *walk, uint64_t address, struct tctx *tctx)
{
    struct prof_tables *tables = walk->tables;
    uint32_t thread = thread_of(walk, tctx);
    if (thread == NONE || tables->threads.at[thread].uid != tctx->thr_uid ||
        walk->threads.at[thread].discrim != tctx->thr_discrim) {
        walk->bad_counters++;
        return false;
    }
    struct thread_state *state = &walk->threads.at[thread];
    state->found++;
    tables->table_bytes += rounded_size(layout_offset(walk->reader.layout, TCTX_SIZE));
    if (tables->threads.at[thread].expired)
        return false;
    if (!mend_counters(walk, &tctx->live, state->locked) ||
        !mend_counters(walk, &tctx->accumulated, state->locked)) {
        walk->bad_counters++;
        return false;
    }
    tables->samples.accumulates |= tctx->accumulated.objects;
    if (!tctx_counts(tctx))
        return false;
    if (tctx->accumulated.objects)
        vec_push(&tables->accumulated, tctx->accumulated);
    /* Only a thread's first record has the number 0. */
    uint32_t uid = (uint32_t)tctx->uid ? (uint32_t)tctx->uid : tctx->uid != 0;
    vec_push(&tables->records,
             {address, uid, NONE, thread,
              tctx->accumulated.objects ? (uint32_t)tables->accumulated.len : 0, tctx->live});
    return true;
}

static uint32_t stack_or_none(struct walk *walk, uint64_t gctx)
{
    uint32_t stack = stack_of(walk, gctx);
    return stack == LOST ? NONE : stack;
}

static void count_record(struct walk *walk, uint64_t address, struct tctx *tctx)
{
    bool is_kept = keep_record(walk, address, tctx);
    if (walk->defers_stacks) {
        vec_push(is_kept ? &walk->wanted : &walk->wanted_in_vain, tctx->gctx);
        return;
    }
    uint32_t stack = stack_or_none(walk, tctx->gctx);
    if (is_kept)
        vec_last(&walk->tables->records)->stack = stack;
}

/* Returns whether the record is live. */
static bool load_record(struct walk *walk, uint64_t address, enum origin origin)
{
    struct tctx tctx;
    enum verdict verdict = tctx_read(walk->reader, address, &tctx);
    walk->unreadable += verdict == UNREADABLE && origin != FROM_HINT;
    walk->bad_links += verdict != SOUND && origin == FROM_TREE;
    if (verdict != SOUND)
        return false;
    /* The links of a record that was freed are stale. */
    if (tctx_counts(&tctx) || origin == FROM_TREE)
        follow_links(walk, &tctx);
    if (tctx_counts(&tctx)) {
        count_record(walk, address, &tctx);
        return true;
    }
    uint32_t thread = origin == FROM_TABLE ? map_get(&walk->thread_of_tdata, tctx.tdata) : NONE;
    if (thread != NONE) {
        struct thread_state *state = &walk->threads.at[thread];
        state->found++;
        walk->empty_records += !state->locked && !tctx.may_be_empty;
        walk->bad_counters += !state->locked && tctx.live.bytes;
    }
    return false;
}

/* The sorted values of `a` that the sorted `b` lacks. */
static void add_difference(u64_vec *result, const u64_vec *a, const u64_vec *b)
{
    size_t next = 0;
    vec_each (value, a) {
        while (next < b->len && b->at[next] < *value)
            next++;
        if (next == b->len || b->at[next] != *value)
            vec_push(result, *value);
    }
}

/* A queue of addresses for each origin. Loading a record can lengthen the first two. */
struct backlog {
    const u64_vec *queues[ORIGINS];
    size_t next[ORIGINS];
    struct map origins_tried; /* for each address, a bit for each origin */
};

/* Takes from the most trusted queue that has any. False once all are done. */
static bool backlog_take(struct backlog *backlog, uint64_t *address, enum origin *origin)
{
    for (*origin = FROM_TABLE; *origin < ORIGINS; ++*origin) {
        if (backlog->next[*origin] < backlog->queues[*origin]->len) {
            *address = backlog->queues[*origin]->at[backlog->next[*origin]++];
            return true;
        }
    }
    return false;
}

/* A live record is loaded once. Any other is loaded once from each origin, since what its state
 * says of the tables depends on what led to it. */
static void load_once(struct walk *walk, struct backlog *backlog, uint64_t address,
                      enum origin origin)
{
    const uint32_t this_origin = 1U << origin, every_origin = (1U << ORIGINS) - 1;
    uint32_t *tried = map_at(&backlog->origins_tried, address);
    if (*tried == NONE)
        *tried = 0;
    if (*tried & this_origin)
        return;
    bool is_live = load_record(walk, address, origin);
    *tried |= is_live ? every_origin : this_origin;
}

/* What is left once the threads' tables are done: usually nothing, but each record can lead to
 * more. */
static void load_the_rest(struct walk *walk, const u64_vec *hints)
{
    AUTO_VEC u64_vec hinted = {0}, only_linked = {0};
    if (hints)
        vec_append(&hinted, hints->at, hints->len);
    sort_unique(&hinted);
    sort_unique(&walk->linked);
    add_difference(&only_linked, &walk->linked, &walk->expanded);

    size_t known_links = walk->linked.len;
    struct backlog backlog = {.queues = {&walk->listed, &walk->linked, &hinted},
                              .next[FROM_TREE] = known_links};
    vec_append(&walk->linked, only_linked.at, only_linked.len);
    uint64_t address;
    enum origin origin;
    while (backlog.origins_tried.len < MOST_RECORDS && backlog_take(&backlog, &address, &origin))
        if (!sorted_has(&walk->expanded, address))
            load_once(walk, &backlog, address, origin);
    walk->too_large |= backlog.origins_tried.len >= MOST_RECORDS;
    map_free(&backlog.origins_tried);
    if (walk->linked.len > known_links)
        sort_unique(&walk->linked);
}

static size_t count_unlinked(const struct walk *walk)
{
    AUTO_VEC u64_vec unlinked = {0};
    add_difference(&unlinked, &walk->expanded, &walk->linked);
    return unlinked.len;
}

/* Where a thread's record is lost, a later generation of it shows that prof.reset expired it. */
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

/* The least period that explains 5.3's unbiased counters. Any small object pins it down. */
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
    return (struct walk){.reader = reader, .tables = tables, .cells_left = MOST_CELLS};
}

static void walk_free(struct walk *walk)
{
    vec_free(&walk->threads);
    map_free(&walk->thread_of_tdata);
    map_free(&walk->stack_of_gctx);
    map_free(&walk->known_locks);
    u64_vec *lists[] = {&walk->listed,      &walk->linked, &walk->expanded,
                        &walk->stack_locks, &walk->wanted, &walk->wanted_in_vain};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        vec_free(lists[i]);
}

/* The records come out in address order, without their stacks. */
static void load_listed_records(struct walk *walk)
{
    walk->tree_is_sound = tdatas_each(walk->reader, add_tree_thread, walk);
    AUTO_VEC u64_vec listed = walk->listed;
    walk->listed = (u64_vec){0};
    sort_unique(&listed);
    vec_reserve(&walk->tables->records, listed.len);
    vec_reserve(&walk->wanted, listed.len);
    walk->defers_stacks = true;
    size_t live = 0;
    vec_each (address, &listed) {
        fetch_batch(walk, &listed, address, layout_offset(walk->reader.layout, TCTX_SIZE));
        if (load_record(walk, *address, FROM_TABLE))
            listed.at[live++] = *address;
    }
    walk->defers_stacks = false;
    walk->expanded = (u64_vec){listed.at, live, listed.cap};
    listed.at = NULL;
}

static void attach_stacks(struct walk *walk)
{
    for (size_t i = 0; i < walk->wanted.len; i++)
        if (walk->tables->records.at[i].stack == NONE)
            walk->tables->records.at[i].stack = stack_or_none(walk, walk->wanted.at[i]);
    for (size_t i = 0; !walk->by_threads_alone && i < walk->wanted_in_vain.len; i++)
        stack_of(walk, walk->wanted_in_vain.at[i]);
    vec_free(&walk->wanted);
}

static void conclude(struct walk *walk)
{
    struct prof_tables *tables = walk->tables;
    drop_superseded(walk);
    if (!tables->samples.period && tables->has_unbiased && tables->records.len)
        tables->samples.period = infer_period(walk);
    prof_judge(walk);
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
    tables->table_bytes += from->table_bytes;
    vec_append(&tables->hash_tables, from->hash_tables.at, from->hash_tables.len);
    from->stacks = empty.stacks;
    from->frames = empty.frames;
    from->addresses = empty.addresses;
    from->index_of_address = empty.index_of_address;
}

static void load_one_side(void *context, size_t side, size_t worker)
{
    (void)worker;
    (side ? load_listed_records : load_listed_stacks)((struct walk *)context + side);
}

/* The two tables are read side by side where the memory allows it, each into a walk of its own. */
static void load_both_sides(struct walk *walk)
{
    CLEANUP(tables_free) struct prof_tables of_stacks = {.frame_limit = walk->tables->frame_limit};
    struct walk sides[] = {{.reader = walk->reader, .tables = &of_stacks, .cells_left = MOST_CELLS},
                           *walk};
    struct window window;
    struct ckh table;
    if (walk->reader.memory->read_shared &&
        ckh_read(walk->reader, walk->reader.layout->root[ROOT_BT2GCTX], &table) == SOUND &&
        table.count >= STACKS_WORTH_A_THREAD) {
        window_open(&window, walk->reader.memory);
        sides[0].reader.memory = &window.memory;
        parallel_for(COUNT_OF(sides), load_one_side, sides);
    } else {
        load_one_side(sides, 0, 0);
        load_one_side(sides, 1, 0);
    }
    *walk = sides[1];
    take_stacks(walk->tables, &of_stacks);
    vec_append(&walk->linked, sides->linked.at, sides->linked.len);
    vec_each (lock, &sides->stack_locks)
        if (map_add(&walk->known_locks, *lock))
            vec_push(&walk->stack_locks, *lock);
    walk->listed_stacks = sides->listed_stacks;
    walk->bt2gctx = sides->bt2gctx;
    walk->bt2gctx_verdict = sides->bt2gctx_verdict;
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
    load_the_rest(&walk, hints);
    walk.unlinked = count_unlinked(&walk);
    conclude(&walk);
}

void prof_learn(struct reader reader, struct page_cache *scratch, struct prof_tables *tables)
{
    CLEANUP(walk_free) struct walk walk = begin(reader, tables);
    walk.by_threads_alone = true;
    walk.scratch = scratch;
    load_listed_records(&walk);
    vec_each (record, &tables->records)
        vec_push(&tables->known, {record->tctx, record->uid, NONE, record->thread});
    vec_free(&tables->records);
    vec_free(&tables->accumulated);

    /* What the threads' side takes is counted again later. */
    struct ckh stacks;
    bool has_table = ckh_read(reader, reader.layout->root[ROOT_BT2GCTX], &stacks) == SOUND;
    tables->table_bytes = has_table ? stacks.cells * CELL_BYTES : 0;
    tables->hash_tables.len = 0;
    if (has_table)
        vec_push(&tables->hash_tables, stacks.tab);
    AUTO_VEC u64_vec addresses = {0};
    vec_append(&addresses, walk.wanted.at, walk.wanted.len);
    load_stacks(&walk, &addresses);
    for (size_t i = 0; i < walk.wanted.len; i++)
        tables->known.at[i].stack = stack_or_none(&walk, walk.wanted.at[i]);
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
    load_listed_records(&walk);
    for (size_t i = 0, next = 0; i < tables->records.len; i++) {
        while (next < learned->known.len &&
               learned->known.at[next].tctx < tables->records.at[i].tctx)
            next++;
        if (next < learned->known.len && is_as_learned(&walk, i, learned, &learned->known.at[next]))
            tables->records.at[i].stack = learned->known.at[next].stack;
    }
    /* No stack counts as listed, so each of the others is read from the copy. */
    attach_stacks(&walk);
    conclude(&walk);
}
