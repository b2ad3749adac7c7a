/* Reads the ckh tables that a walk starts from. */
#include "heap/jemalloc/prof/walk_state.h"

/* A table may have SPARE_CELLS more than twice its count in use before it is given up as garbage.
 * BATCH records are fetched at a time. */
enum { SPARE_CELLS = 1024, BATCH = 4096 };

struct cell_sink {
    const struct layout *layout;
    u64_vec *addresses;
    bool holds_stacks;
    uint64_t expected, good, bad;
};

uint64_t walk_rounded_size(uint64_t size)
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
    /* Stop early, because a damaged lg_curbuckets would have us read the rest of the heap as
     * cells. */
    return sink->good + sink->bad <= 2 * sink->expected + SPARE_CELLS &&
           sink->addresses->len < MAX_RECORDS;
}

uint64_t walk_read_table(struct walk *walk, const struct ckh *ckh, u64_vec *addresses,
                         bool holds_stacks)
{
    if (ckh->cells > walk->cells_left || addresses->len >= MAX_RECORDS) {
        walk->too_large = true;
        return 0;
    }
    walk->cells_left -= ckh->cells;
    walk->tables->samples.own_bytes += ckh->cells * CELL_BYTES;
    vec_push(&walk->tables->hash_tables, ckh->tab);
    struct cell_sink sink = {walk->reader.layout, addresses, holds_stacks, ckh->count, 0, 0};
    walk->unreadable += !ckh_each(walk->reader, ckh, take_cell, &sink);
    return MAX(sink.bad, MAX(sink.good, ckh->count) - MIN(sink.good, ckh->count));
}

void walk_fetch_batch(struct walk *walk, const u64_vec *addresses, const uint64_t *next,
                      uint64_t size)
{
    size_t done = (size_t)(next - addresses->at);
    if (!walk->scratch || done % BATCH)
        return;
    page_cache_clear(walk->scratch);
    for (size_t i = done; i < MIN(done + BATCH, addresses->len); i++)
        memory_want(walk->reader.memory, addresses->at[i], size);
}
