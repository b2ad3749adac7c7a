#include "heap/jemalloc/prof/prefetch.h"

/* The limits keep a tree that is damaged, or in mid-rotation, from prolonging the pause. */
enum { MAX_TREE_DEPTH = 64, MAX_TREE_NODES = 1 << 16, NAME_BYTES = 256 };

struct prefetch {
    struct reader reader;
    bool some_thread_is_locked, someone_wants_bt2gctx;
    uint64_t longest_gctx, last_tdata;
    const struct prof_tables *learned;
    uint64_t first_new_uid; /* the current thread's first tctx_uid since prof_learn() */
};

static bool want(const struct prefetch *self, uint64_t address, uint64_t size)
{
    return memory_want(self->reader.memory, address, size);
}

static uint64_t offset(const struct prefetch *self, enum field field)
{
    return layout_offset(self->reader.layout, field);
}

static void want_lock(const struct prefetch *self, uint64_t mutex)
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
    struct prefetch *self = context;
    if (is_pointer(key))
        want(self, key - offset(self, GCTX_BT), self->longest_gctx);
    return true;
}

static bool want_record(void *context, uint64_t key, uint64_t data)
{
    struct prefetch *self = context;
    if (is_pointer(data))
        want(self, data, offset(self, TCTX_SIZE));
    return want_stack(context, key, data);
}

static void want_records(void *context, uint64_t address, const struct tdata *tdata)
{
    (void)address;
    struct prefetch *self = context;
    ckh_each(self->reader, &tdata->bt2tctx, want_record, self);
}

static bool want_tree(void *context, uint64_t key, uint64_t data)
{
    (void)key;
    struct prefetch *self = context;
    struct gctx gctx;
    if (gctx_read(self->reader, data, &gctx) != SOUND)
        return true;
    want_lock(self, gctx.lock);
    uint64_t path[MAX_TREE_DEPTH + 1] = {gctx.tctxs};
    for (size_t pending = 1, nodes = 0; pending && nodes < MAX_TREE_NODES; nodes++) {
        struct tctx tctx;
        if (tctx_read(self->reader, path[--pending], &tctx) != SOUND ||
            pending + 1 >= MAX_TREE_DEPTH)
            continue;
        /* In a stripped jemalloc, `tdatas` cannot be found while it is empty. Reach the tdata
         * through the tctx instead. */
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
    struct prefetch *self = context;
    self->some_thread_is_locked |= !tdata->expired && mutex_is_held(self->reader, tdata->lock);
    self->someone_wants_bt2gctx |= tdata->wants_bt2gctx;
}

/* Returns the size of a gctx with the deepest possible stack. Reading each gctx for its real length
 * would cost more than the few extra pages do. */
static uint64_t longest_gctx(struct reader reader)
{
    return layout_offset(reader.layout, GCTX_VEC) + 8 * MIN(frame_limit_read(reader), MAX_FRAMES);
}

void prof_prefetch_records(struct reader reader, const u64_vec *records)
{
    struct prefetch self = {.reader = reader, .longest_gctx = longest_gctx(reader)};
    vec_each (record, records)
        want(&self, *record, offset(&self, TCTX_SIZE));
    vec_each (record, records) {
        struct tctx tctx;
        struct tdata tdata;
        if (tctx_read(reader, *record, &tctx) != SOUND)
            continue;
        want(&self, tctx.gctx, self.longest_gctx);
        if (tctx.tdata != self.last_tdata && tdata_read(reader, tctx.tdata, &tdata) == SOUND)
            want_table(&self, tctx.tdata, &tdata);
        self.last_tdata = tctx.tdata;
    }
}

/* The globals are copied first, because after an OOM kill a modified page of a file can silently
 * revert to the file's contents. */
static void want_roots(struct prefetch *self)
{
    for (enum root i = ROOT_BT2GCTX; i <= ROOT_UNBIASED_COUNTS; i++)
        want(self, self->reader.layout->root[i], sizeof(uint64_t[UNBIASED_COUNTS_CHECKED]));
    self->longest_gctx = longest_gctx(self->reader);
}

static bool want_stack_if_new(void *context, uint64_t key, uint64_t data)
{
    struct prefetch *self = context;
    if (is_pointer(data) && want(self, data, offset(self, TCTX_SIZE)) &&
        memory_pointer(self->reader.memory, data + offset(self, TCTX_UID)) < self->first_new_uid)
        return true;
    return want_stack(context, key, data);
}

static void want_new_records(void *context, uint64_t address, const struct tdata *tdata)
{
    struct prefetch *self = context;
    uint32_t index = map_get(&self->learned->thread_of_tdata, address);
    const struct prof_thread *was = index == NONE ? NULL : &vec_at(&self->learned->threads, index);
    bool is_same = was && was->uid == tdata->uid && was->discrim == tdata->discrim;
    self->first_new_uid = is_same ? was->next_uid : 0;
    if (!is_same || tdata->next_uid != was->next_uid || tdata->expired)
        ckh_each(self->reader, &tdata->bt2tctx, want_stack_if_new, self);
}

void prof_prefetch_news(struct reader reader, const struct prof_tables *learned)
{
    struct prefetch self = {.reader = reader, .learned = learned};
    want_roots(&self);
    /* The known tctxs are asked for together. If the last one is there already, an earlier call has
     * fetched them all. */
    if (learned->known.len &&
        !want(&self, vec_last(&learned->known)->tctx, offset(&self, TCTX_SIZE)))
        vec_each (record, &learned->known)
            want(&self, record->tctx, offset(&self, TCTX_SIZE));
    tdatas_each(reader, want_table, &self);
    tdatas_each(reader, want_new_records, &self);
}

void prof_prefetch(struct reader reader, bool thorough)
{
    const uint64_t *root = reader.layout->root;
    struct prefetch self = {.reader = reader};
    want_roots(&self);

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

bool prof_is_busy(struct reader reader, bool reads_stacks)
{
    struct prefetch self = {.reader = reader};
    uint64_t lock = reader.layout->root[ROOT_BT2GCTX_MTX];
    bool tree_is_sound = tdatas_each(reader, look_at_locks, &self);
    return (self.some_thread_is_locked || !tree_is_sound) &&
           (!reads_stacks || (lock ? mutex_is_held(reader, lock) : self.someone_wants_bt2gctx));
}
