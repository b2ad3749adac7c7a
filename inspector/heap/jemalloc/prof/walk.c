#include "heap/jemalloc/prof/walk.h"

#include "base/sort.h"
#include "heap/jemalloc/prof/walk_state.h"

enum origin { FROM_TABLE, FROM_TREE, FROM_HINT, ORIGINS };
enum { LOST = NONE - 1, MOST_NAME_BYTES = 256, SPARE_CELLS = 1024 };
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
    vec_push(&tables->threads,
             {address, tdata->uid, tdata->discrim, intern_copy(&tables->names, name),
              tdata->attached, tdata->expired, tdata->is_inactive});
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
    if (gctx.tctxs)
        vec_push(&walk->linked, gctx.tctxs);
    vec_push(&walk->stack_locks, gctx.lock);
    tables->table_bytes += rounded_size(vec + gctx.depth * sizeof *frames);
    return (uint32_t)tables->stacks.len - 1;
}

static void load_listed_stacks(struct walk *walk)
{
    walk->bt2gctx_verdict =
        ckh_read(walk->reader, walk->reader.layout->root[ROOT_BT2GCTX], &walk->bt2gctx);
    if (walk->bt2gctx_verdict != SOUND)
        return;
    AUTO_VEC u64_vec addresses = {0};
    walk->bad_stack_cells = read_table(walk, &walk->bt2gctx, &addresses, true);
    /* In address order, each block of a core is read once. */
    sort_unique(&addresses);
    vec_reserve(&walk->tables->stacks, addresses.len);
    vec_each (address, &addresses)
        walk->bad_stack_cells += load_stack(walk, *address) == LOST;
    walk->listed_stacks = walk->tables->stacks.len;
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

static void count_record(struct walk *walk, uint64_t address, struct tctx *tctx)
{
    struct prof_tables *tables = walk->tables;
    uint32_t thread = thread_of(walk, tctx), stack = stack_of(walk, tctx->gctx);
    if (thread == NONE || tables->threads.at[thread].uid != tctx->thr_uid ||
        walk->threads.at[thread].discrim != tctx->thr_discrim) {
        walk->bad_counters++;
        return;
    }
    struct thread_state *state = &walk->threads.at[thread];
    state->found++;
    tables->table_bytes += rounded_size(layout_offset(walk->reader.layout, TCTX_SIZE));
    if (tables->threads.at[thread].expired)
        return;
    if (!mend_counters(walk, &tctx->live, state->locked) ||
        !mend_counters(walk, &tctx->accumulated, state->locked)) {
        walk->bad_counters++;
        return;
    }
    tables->samples.accumulates |= tctx->accumulated.objects;
    if (tctx_counts(tctx))
        vec_push(&tables->records, {address, tctx->uid, stack == LOST ? NONE : stack, thread,
                                    tctx->live, tctx->accumulated});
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

void prof_walk(struct reader reader, const u64_vec *hints, struct prof_tables *tables)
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
    struct walk walk = {.reader = reader, .tables = tables, .cells_left = MOST_CELLS};
    walk.tree_is_sound = tdatas_each(reader, add_tree_thread, &walk);
    load_listed_stacks(&walk);

    AUTO_VEC u64_vec listed = walk.listed;
    walk.listed = (u64_vec){0};
    sort_unique(&listed);
    vec_reserve(&tables->records, listed.len);
    vec_each (address, &listed)
        if (load_record(&walk, *address, FROM_TABLE))
            vec_push(&walk.expanded, *address);
    load_the_rest(&walk, hints);
    walk.unlinked = count_unlinked(&walk);
    drop_superseded(&walk);
    if (!tables->samples.period && tables->has_unbiased && tables->records.len)
        tables->samples.period = infer_period(&walk);
    prof_judge(&walk);
    tables->samples.record_count = tables->records.len;
    tables->samples.thread_count = tables->threads.len;

    vec_free(&walk.threads);
    map_free(&walk.thread_of_tdata);
    map_free(&walk.stack_of_gctx);
    vec_free(&walk.listed);
    vec_free(&walk.linked);
    vec_free(&walk.expanded);
    vec_free(&walk.stack_locks);
}
