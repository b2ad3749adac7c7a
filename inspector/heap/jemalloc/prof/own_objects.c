#include "heap/jemalloc/prof/own_objects.h"

#include "heap/jemalloc/jemalloc.h"
#include "heap/jemalloc/layout/shapes.h"
#include "heap/jemalloc/pages/extents.h"

/* The profiler's globals lie this close together, even with the page map's root among them. */
enum { NEAR_BYTES = 4 << 20 };

/* The offsets of the ring's links in prof_recent_t of 5.3. */
enum { RECENT_NEXT = 16, RECENT_PREVIOUS = 24 };

struct listing {
    struct reader reader;
    u64_vec *addresses;
    struct map seen;
    size_t budget;
};

static bool add(struct listing *self, uint64_t address)
{
    if (!self->budget || !address || !map_add(&self->seen, address))
        return false;
    self->budget--;
    vec_push(self->addresses, address);
    return true;
}

/* Adds a gctx's tree of tctx. A tctx stays in that tree for a moment after it has left its thread's
 * table. */
static void add_records(struct listing *self, uint64_t root)
{
    size_t next = self->addresses->len;
    for (add(self, root); next < self->addresses->len; next++) {
        struct tctx tctx;
        if (tctx_read(self->reader, self->addresses->at[next], &tctx) != SOUND)
            continue;
        add(self, tctx.left);
        add(self, tctx.right);
    }
}

static bool add_stack(void *context, uint64_t key, uint64_t data)
{
    (void)key;
    struct listing *self = context;
    struct gctx gctx;
    if (add(self, data) && gctx_read(self->reader, data, &gctx) == SOUND)
        add_records(self, gctx.tctxs);
    return self->budget;
}

static bool add_entry(void *context, uint64_t key, uint64_t data)
{
    struct listing *self = context;
    add(self, data ? data : key);
    return self->budget;
}

static void add_thread(void *context, uint64_t address, const struct tdata *tdata)
{
    struct listing *self = context;
    add(self, address);
    add(self, tdata->name);
    if (add(self, tdata->bt2tctx.tab))
        ckh_each(self->reader, &tdata->bt2tctx, add_entry, self);
}

static void add_table(struct listing *self, uint64_t address,
                      bool (*visit)(void *context, uint64_t key, uint64_t data))
{
    struct ckh table;
    if (ckh_read(self->reader, address, &table) == SOUND && add(self, table.tab))
        ckh_each(self->reader, &table, visit, self);
}

/* With prof_recent_alloc_max, the word after a sampled extent's e_prof_tctx points at a
 * prof_recent_t, which is linked in a ring with all the others. */
static void add_recent(void *context, const struct extent *extent)
{
    struct listing *self = context;
    struct tctx tctx;
    if (extent->tctx <= 1 || map_get(&self->seen, extent->tctx) == NONE ||
        tctx_read(self->reader, extent->tctx, &tctx) != SOUND)
        return;
    const struct memory *memory = self->reader.memory;
    uint64_t record = memory_pointer(
        memory, extent->record + layout_offset(self->reader.layout, EXTENT_TCTX) + 8);
    while (is_pointer(record) &&
           memory_pointer(memory, memory_pointer(memory, record + RECENT_NEXT) + RECENT_PREVIOUS) ==
               record &&
           add(self, record))
        record = memory_pointer(memory, record + RECENT_NEXT);
}

static bool keeps_recent(const struct listing *self, size_t first)
{
    struct tctx tctx;
    for (size_t i = first;
         layout_has(self->reader.layout, TCTX_RECENT_COUNT) && i < self->addresses->len; i++)
        if (member_read(self->reader, self->addresses->at[i], TCTX_RECENT_COUNT) &&
            tctx_read(self->reader, self->addresses->at[i], &tctx) == SOUND)
            return true;
    return false;
}

void prof_list_own_objects(const struct heap *heap, const struct memory *memory, u64_vec *addresses)
{
    struct layout layout;
    struct listing self = {
        jemalloc_extent_reader(heap, memory, &layout), addresses, {0}, 2 * (size_t)MAX_RECORDS};
    uint64_t stacks = layout.root[ROOT_BT2GCTX];
    size_t first = addresses->len;
    add_table(&self, stacks, add_stack);
    tdatas_each(self.reader, add_thread, &self);
    if (heap->has_census && keeps_recent(&self, first))
        extents_each(self.reader, add_recent, &self);

    /* The allocation log has ckh tables of its own, which are found by shape. */
    struct candidates near = {0};
    if (range_has(heap->module, stacks))
        candidates_scan(&near, memory,
                        (struct range){stacks - MIN(NEAR_BYTES, stacks - heap->module.start),
                                       MIN(stacks + NEAR_BYTES, heap->module.end)},
                        heap->module);
    vec_each (table, &near.tables)
        add_table(&self, *table, add_entry);
    candidates_free(&near);
    map_free(&self.seen);
}
