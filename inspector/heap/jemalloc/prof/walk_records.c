/* The threads' side of a walk: reads tdatas and tctxs, by whichever route they are found. */
#include "base/sort.h"
#include "heap/jemalloc/prof/walk_state.h"

/* What led to a tctx. The order matters: earlier origins are more trusted. */
enum origin { FROM_TABLE, FROM_TREE, FROM_HINT, ORIGINS };
enum { MAX_NAME_BYTES = 256 };

static uint32_t add_thread(struct walk *walk, uint64_t address, const struct tdata *tdata,
                           bool is_lost)
{
    struct prof_tables *tables = walk->tables;
    char name[MAX_NAME_BYTES];
    if (!memory_string(walk->reader.memory, tdata->name, name, sizeof name))
        name[0] = '\0';
    vec_push(&tables->threads, {address, tdata->uid, tdata->discrim, tdata->next_uid,
                                intern_copy(&tables->names, name), tdata->attached, tdata->expired,
                                tdata->is_inactive});
    struct thread_state state = {
        .discrim = tdata->discrim, .expected = tdata->bt2tctx.count, .is_lost = is_lost};
    if (!is_lost) {
        state.locked = mutex_is_held(walk->reader, tdata->lock);
        state.bad_cells = walk_read_table(walk, &tdata->bt2tctx, &walk->listed, false);
        walk->someone_wants_bt2gctx |= tdata->wants_bt2gctx;
        tables->samples.own_bytes +=
            walk_rounded_size(layout_offset(walk->reader.layout, TDATA_SIZE));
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
    if (index != NONE || walk->threads.len >= MAX_THREADS)
        return index;
    struct tdata tdata;
    enum read_status status = tdata_read(walk->reader, tctx->tdata, &tdata);
    walk->unreadable += status == UNREADABLE;
    if (status != SOUND)
        tdata = (struct tdata){.uid = tctx->thr_uid, .discrim = tctx->thr_discrim};
    return add_thread(walk, tctx->tdata, &tdata, status != SOUND);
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

/* Returns whether the counters can be used. A thread that holds its lock may have updated only some
 * of them, by one object. Such counters are accepted, and are zeroed if one of them is zero
 * already. */
static bool accept_counters(const struct walk *walk, struct counters *counters, bool locked)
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

/* Adds a live tctx to the tables, as yet without its stack. Returns false if it is expired or
 * impossible. */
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
    tables->samples.own_bytes += walk_rounded_size(layout_offset(walk->reader.layout, TCTX_SIZE));
    if (tables->threads.at[thread].expired)
        return false;
    if (!accept_counters(walk, &tctx->live, state->locked) ||
        !accept_counters(walk, &tctx->accumulated, state->locked)) {
        walk->bad_counters++;
        return false;
    }
    tables->samples.accumulates |= tctx->accumulated.objects;
    if (!tctx_counts(tctx))
        return false;
    if (tctx->accumulated.objects)
        vec_push(&tables->accumulated, tctx->accumulated);
    /* Keep 0 for a thread's very first tctx, even if the low half of a later tctx_uid is 0. */
    uint32_t uid = (uint32_t)tctx->uid ? (uint32_t)tctx->uid : tctx->uid != 0;
    vec_push(&tables->records,
             {address, uid, NONE, thread,
              tctx->accumulated.objects ? (uint32_t)tables->accumulated.len : 0, tctx->live});
    return true;
}

static void count_record(struct walk *walk, uint64_t address, struct tctx *tctx)
{
    bool is_kept = keep_record(walk, address, tctx);
    if (walk->defers_stacks) {
        vec_push(is_kept ? &walk->wanted : &walk->wanted_by_dropped, tctx->gctx);
        return;
    }
    uint32_t stack = walk_stack_of(walk, tctx->gctx);
    if (is_kept)
        vec_last(&walk->tables->records)->stack = stack;
}

/* Returns whether the record is live. */
static bool load_record(struct walk *walk, uint64_t address, enum origin origin)
{
    struct tctx tctx;
    enum read_status status = tctx_read(walk->reader, address, &tctx);
    walk->unreadable += status == UNREADABLE && origin != FROM_HINT;
    walk->bad_links += status != SOUND && origin == FROM_TREE;
    if (status != SOUND)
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

/* Appends the values of `a` that `b` lacks. Both must be sorted. */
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

/* Usually nothing is left once the threads' tables are read. But each tctx that is found here can
 * lead to more. */
void walk_other_records(struct walk *walk, const u64_vec *hints)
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
    while (backlog.origins_tried.len < MAX_RECORDS && backlog_take(&backlog, &address, &origin))
        if (!sorted_has(&walk->expanded, address))
            load_once(walk, &backlog, address, origin);
    walk->too_large |= backlog.origins_tried.len >= MAX_RECORDS;
    map_free(&backlog.origins_tried);
    if (walk->linked.len > known_links)
        sort_unique(&walk->linked);
}

size_t walk_count_unlinked(const struct walk *walk)
{
    AUTO_VEC u64_vec unlinked = {0};
    add_difference(&unlinked, &walk->expanded, &walk->linked);
    return unlinked.len;
}

void walk_listed_records(struct walk *walk)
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
        walk_fetch_batch(walk, &listed, address, layout_offset(walk->reader.layout, TCTX_SIZE));
        if (load_record(walk, *address, FROM_TABLE))
            listed.at[live++] = *address;
    }
    walk->defers_stacks = false;
    walk->expanded = (u64_vec){listed.at, live, listed.cap};
    listed.at = NULL;
}
