#include "jemalloc/gather.h"

#include "base/clock.h"

enum { MOST_TREE_DEPTH = 64, MOST_TREE_NODES = 1 << 16, NAME_BYTES = 256, MOST_READS = 200 };

struct gathering {
    struct reader reader;
    bool some_thread_is_locked, someone_wants_bt2gctx;
    uint64_t longest_gctx, last_tdata;
};

static bool want(const struct gathering *self, uint64_t address, uint64_t size)
{
    return memory_want(self->reader.memory, address, size);
}

static uint64_t offset(const struct gathering *self, enum field field)
{
    return layout_offset(self->reader.layout, field);
}

static void want_lock(const struct gathering *self, uint64_t mutex)
{
    if (mutex)
        want(self, mutex + offset(self, MUTEX_LOCK), 4);
}

static void want_table(void *context, uint64_t address, const struct tdata *tdata)
{
    (void)address;
    want_lock(context, tdata->lock);
    want(context, tdata->name, NAME_BYTES);
    want(context, tdata->bt2tctx.tab, tdata->bt2tctx.cells * CELL_BYTES);
}

static bool want_stack(void *context, uint64_t key, uint64_t data)
{
    (void)data;
    struct gathering *self = context;
    if (is_pointer(key))
        want(self, key - offset(self, GCTX_BT), self->longest_gctx);
    return true;
}

static bool want_record(void *context, uint64_t key, uint64_t data)
{
    struct gathering *self = context;
    if (is_pointer(data))
        want(self, data, offset(self, TCTX_SIZE));
    return want_stack(context, key, data);
}

static void want_records(void *context, uint64_t address, const struct tdata *tdata)
{
    (void)address;
    struct gathering *self = context;
    ckh_each(self->reader, &tdata->bt2tctx, want_record, self);
}

static bool want_tree(void *context, uint64_t key, uint64_t data)
{
    (void)key;
    struct gathering *self = context;
    struct gctx gctx;
    if (gctx_read(self->reader, data, &gctx) != SOUND)
        return true;
    want_lock(self, gctx.lock);
    uint64_t path[MOST_TREE_DEPTH + 1] = {gctx.tctxs};
    for (size_t pending = 1, nodes = 0; pending && nodes < MOST_TREE_NODES; nodes++) {
        struct tctx tctx;
        if (tctx_read(self->reader, path[--pending], &tctx) != SOUND ||
            pending + 1 >= MOST_TREE_DEPTH)
            continue;
        /* A stripped jemalloc shows where its tree of threads is only once that has a thread. */
        struct tdata tdata;
        if (!self->reader.layout->root[ROOT_TDATAS] && tctx.tdata != self->last_tdata &&
            tdata_read(self->reader, self->last_tdata = tctx.tdata, &tdata) == SOUND)
            want_table(self, tctx.tdata, &tdata);
        path[pending++] = tctx.left;
        path[pending++] = tctx.right;
    }
    return true;
}

static void look_at_locks(void *context, uint64_t address, const struct tdata *tdata)
{
    (void)address;
    struct gathering *self = context;
    self->some_thread_is_locked |= !tdata->expired && mutex_is_held(self->reader, tdata->lock);
    self->someone_wants_bt2gctx |= tdata->wants_bt2gctx;
}

void prof_gather(struct reader reader, bool thorough)
{
    const uint64_t *root = reader.layout->root;
    struct gathering self = {.reader = reader};
    /* Roots come first: after an OOM kill, a page of a file can silently revert. */
    for (enum root i = ROOT_BT2GCTX; i <= ROOT_UNBIASED_COUNTS; i++)
        want(&self, root[i], sizeof(uint64_t[UNBIASED_COUNTS_CHECKED]));

    /* Reading each stack for its length would cost more than the few extra pages do. */
    uint64_t frame_limit;
    if (!memory_uint(reader.memory, root[ROOT_BT_MAX], 4, &frame_limit))
        frame_limit = DEFAULT_FRAME_LIMIT;
    self.longest_gctx = offset(&self, GCTX_VEC) + 8 * MIN(frame_limit, MOST_FRAMES);

    struct ckh bt2gctx;
    if (ckh_read(reader, root[ROOT_BT2GCTX], &bt2gctx) != SOUND)
        bt2gctx = (struct ckh){0};
    want(&self, bt2gctx.tab, bt2gctx.cells * CELL_BYTES);
    bool tree_is_sound = tdatas_each(reader, want_table, &self);
    tdatas_each(reader, want_records, &self);
    ckh_each(reader, &bt2gctx, want_stack, &self);
    tdatas_each(reader, look_at_locks, &self);
    if (thorough && (self.some_thread_is_locked || !tree_is_sound))
        ckh_each(reader, &bt2gctx, want_tree, &self);
}

bool prof_is_busy(struct reader reader)
{
    struct gathering self = {.reader = reader};
    uint64_t lock = reader.layout->root[ROOT_BT2GCTX_MTX];
    bool tree_is_sound = tdatas_each(reader, look_at_locks, &self);
    return (self.some_thread_is_locked || !tree_is_sound) &&
           (lock ? mutex_is_held(reader, lock) : self.someone_wants_bt2gctx);
}

struct listing {
    struct reader reader;
    u64_vec *records;
    bool held_still;
};

static bool list_record(void *context, uint64_t key, uint64_t data)
{
    (void)key;
    struct listing *listing = context;
    if (is_pointer(data))
        vec_push(listing->records, data);
    return listing->records->len < MOST_RECORDS;
}

static bool same_table(const struct tdata *a, const struct tdata *b)
{
    return a->bt2tctx.tab == b->bt2tctx.tab && a->bt2tctx.cells == b->bt2tctx.cells;
}

/* A free lock means that the table just seen is filled; the same table afterwards means that no
 * resize began. An insertion can still move one entry past the reader, so two such reads are made.
 */
static void list_thread(void *context, uint64_t address, const struct tdata *first)
{
    struct listing *listing = context;
    struct tdata before = *first, after;
    unsigned good_reads = 0;
    for (unsigned tries = 0; good_reads < 2 && tries < MOST_READS; tries++, before = after) {
        size_t kept = listing->records->len;
        bool good = !mutex_is_held(listing->reader, before.lock) &&
                    ckh_each(listing->reader, &before.bt2tctx, list_record, listing);
        /* A thread's record goes only when it has no objects left. */
        if (tdata_read(listing->reader, address, &after) != SOUND || after.uid != before.uid)
            return;
        if (good && same_table(&before, &after)) {
            good_reads++;
        } else {
            listing->records->len = kept;
            sleep_seconds(1e-6 * tries * 10);
        }
    }
    listing->held_still &= good_reads == 2;
}

bool prof_list_running(struct reader reader, u64_vec *records)
{
    struct listing listing = {reader, records, true};
    return tdatas_each(reader, list_thread, &listing) && listing.held_still;
}
