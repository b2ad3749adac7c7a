#include "heap/jemalloc/prof/running.h"

#include "base/clock.h"
#include "heap/jemalloc/jemalloc.h"
#include "heap/jemalloc/prof/prefetch.h"
#include "heap/jemalloc/prof/walk.h"

/* These bound the retries on a busy process: of the whole reading, and of one thread's table. */
enum { MAX_ROUNDS = 4, MAX_READS = 200 };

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
    return listing->records->len < MAX_RECORDS;
}

static bool same_table(const struct tdata *a, const struct tdata *b)
{
    return a->bt2tctx.tab == b->bt2tctx.tab && a->bt2tctx.cells == b->bt2tctx.cells;
}

/* Lists the tctxs in one thread's bt2tctx. A read is good if the lock was free before it, so that
 * the table was filled, and the table is the same after it, so that no resize began. An insertion
 * can still move one entry past the reader, so two good reads are made. */
static void list_thread(void *context, uint64_t address, const struct tdata *first)
{
    struct listing *listing = context;
    struct tdata before = *first, after;
    unsigned good_reads = 0;
    for (unsigned tries = 0; good_reads < 2 && tries < MAX_READS; tries++, before = after) {
        size_t kept = listing->records->len;
        bool good = !mutex_is_held(listing->reader, before.lock) &&
                    ckh_each(listing->reader, &before.bt2tctx, list_record, listing);
        /* jemalloc frees a tdata only when it has no objects left, so nothing is lost here. */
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

/* Lists the tctx in each thread's table. False if some table never held still. */
static bool list_records(struct reader reader, u64_vec *records)
{
    struct listing listing = {reader, records, true};
    return tdatas_each(reader, list_thread, &listing) && listing.held_still;
}

static void walk_fresh_copy(const struct heap *heap, struct page_cache *copy,
                            const u64_vec *records, struct prof_tables *tables)
{
    struct reader reader = jemalloc_reader(heap, &copy->memory);
    page_cache_clear(copy);
    prof_prefetch(reader, false);
    vec_each (record, records)
        memory_want(reader.memory, *record, layout_offset(reader.layout, TCTX_SIZE));
    page_cache_fetch(copy, false);
    prof_walk(reader, records, tables);
}

/* Drops the records that have no stack. They were freed and made anew between the reading of their
 * counters and that of their stack. */
static void drop_stackless(struct prof_tables *tables)
{
    size_t kept = 0;
    vec_each (record, &tables->records)
        if (record->stack != NONE)
            tables->records.at[kept++] = *record;
    tables->samples.record_count = tables->records.len = kept;
}

static void read_round(const struct heap *heap, struct page_cache *copy, struct prof_tables *tables)
{
    struct samples *samples = &tables->samples;
    AUTO_VEC u64_vec records = {0};
    CLEANUP(tables_free) struct prof_tables first;
    bool listed = list_records(jemalloc_reader(heap, &heap->scope->target->memory), &records);
    vec_append(&records, heap->salvaged.at, heap->salvaged.len);
    walk_fresh_copy(heap, copy, &records, &first);
    vec_each (record, &first.records)
        vec_push(&records, record->tctx);
    walk_fresh_copy(heap, copy, &records, tables);
    tables_keep_confirmed(tables, &first);

    /* Races give different errors in each walk. Only real damage is the same in both. */
    if (samples->damage != first.samples.damage)
        samples->damage = 0;
    bool is_scaled = samples->period || tables->has_unbiased || !tables->records.len;
    if (listed && !samples->damage && is_scaled && process_has_same_image(copy->process)) {
        notes_drop_level(&samples->notes, LEVEL_PARTIAL);
        drop_stackless(tables);
        samples->complete = true;
        return;
    }
    samples->complete &= first.samples.complete;
    if (!samples->complete && !notes_are_partial(&samples->notes))
        notes_add(&samples->notes, NOTE_TABLES_IN_FLUX,
                  "the tables never held still while they were read, so stacks may be missing; try "
                  "again, or without --no-stop");
}

void prof_read_running(const struct heap *heap, struct page_cache *copy, struct prof_tables *tables)
{
    read_round(heap, copy, tables);
    for (int round = 1; !tables->samples.complete && round < MAX_ROUNDS; round++) {
        tables_free(tables);
        read_round(heap, copy, tables);
    }
}
