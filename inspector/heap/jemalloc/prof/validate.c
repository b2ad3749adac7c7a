/* Decides whether a walk over the profiler's tables is complete, and describes what it lost. */
#include "base/sort.h"
#include "base/text.h"
#include "heap/jemalloc/prof/walk_state.h"

struct loss_counts {
    uint64_t locked_threads, lost_threads;
    uint64_t stray_threads;              /* that the tree of threads lacks */
    uint64_t missing_records, bad_cells; /* in threads that were not changing their table */
    uint64_t lost_stacks;                /* records that are counted, but without their stack */
};

static struct loss_counts sum_up(const struct walk *walk)
{
    struct loss_counts sum = {0};
    for (size_t i = 0; i < walk->threads.len; i++) {
        const struct thread_state *thread = &walk->threads.at[i];
        sum.stray_threads += !thread->in_tree;
        if (walk->tables->threads.at[i].expired)
            continue;
        sum.lost_threads += thread->is_lost;
        sum.locked_threads += thread->locked;
        if (thread->locked || thread->is_lost)
            continue;
        sum.missing_records += thread->expected - MIN(thread->found, thread->expected);
        sum.bad_cells += MAX(thread->bad_cells, thread->found > thread->expected);
    }
    vec_each (record, &walk->tables->records)
        sum.lost_stacks += record->stack == NONE;
    return sum;
}

static bool root_lock_is_held(const struct walk *walk, enum root root)
{
    uint64_t mutex = walk->reader.layout->root[root];
    return mutex && mutex_is_held(walk->reader, mutex);
}

static bool bt2gctx_may_be_changing(const struct walk *walk)
{
    if (walk->reader.layout->root[ROOT_BT2GCTX_MTX])
        return root_lock_is_held(walk, ROOT_BT2GCTX_MTX);
    /* In a stripped jemalloc, bt2gctx_mtx cannot be found. A thread that wants it sets `enq` in its
     * tdata, unless the thread has never sampled. In that case a table that is being refilled shows
     * by being emptier than jemalloc would leave it. */
    const struct ckh *table = &walk->bt2gctx;
    return walk->someone_wants_bt2gctx || (!table->is_smallest && table->count < table->cells / 8);
}

static bool any_stack_is_locked(const struct walk *walk)
{
    vec_each (lock, &walk->stack_locks)
        if (mutex_is_held(walk->reader, *lock))
            return true;
    return false;
}

static bool stacks_route_is_whole(const struct walk *walk)
{
    return !walk->by_threads_alone && walk->bt2gctx_status == SOUND &&
           !bt2gctx_may_be_changing(walk) && !walk->bad_stack_cells && !walk->unlisted_stacks &&
           !walk->bad_links && !walk->unlinked && !any_stack_is_locked(walk);
}

static bool threads_route_is_whole(const struct walk *walk, const struct loss_counts *sum)
{
    /* A rotation can hide a leaf and still leave a valid tree. If tdatas_mtx is held, the route
     * through the stacks must be there to show such a thread. */
    return walk->tree_is_sound && !sum->stray_threads && !sum->locked_threads &&
           !(root_lock_is_held(walk, ROOT_TDATAS_MTX) &&
             (walk->by_threads_alone || bt2gctx_may_be_changing(walk)));
}

static void describe_losses(const struct walk *walk, const struct loss_counts *sum,
                            uint64_t spoiled)
{
    note_vec *notes = &walk->tables->samples.notes;
    const char *cause = walk->unreadable ? "could not be read" : "were overwritten";
    uint64_t gone = MAX(sum->missing_records, spoiled), kept = walk->tables->records.len;
    if (gone)
        notes_add(notes, NOTE_RECORDS_LOST,
                  "%s of %s profiler records (%.1f%%) %s, so their memory is not counted",
                  human_count((double)gone).text, human_count((double)(gone + kept)).text,
                  100.0 * (double)gone / (double)(gone + kept), cause);
    if (sum->lost_stacks)
        notes_add(notes, NOTE_RECORDS_LOST,
                  "the stacks of %s records %s; their memory is counted under [stack lost]",
                  human_count((double)sum->lost_stacks).text, cause);
    if (sum->lost_threads)
        notes_add(notes, NOTE_RECORDS_LOST,
                  "the records of %s thread%s %s; more of their stacks may be missing, and any "
                  "that prof.reset had discarded are counted",
                  human_count((double)sum->lost_threads).text, plural(sum->lost_threads), cause);
    if (walk->too_large)
        notes_add(notes, NOTE_OVER_LIMIT,
                  "the tables exceed the limit of %s records, and the rest was not read; raise "
                  "lg_prof_sample",
                  human_count(MAX_RECORDS).text);
}

void prof_validate(const struct walk *walk)
{
    struct prof_tables *tables = walk->tables;
    struct loss_counts sum = sum_up(walk);
    /* jemalloc frees a record with its last object, unless it keeps cumulative counts. */
    uint64_t spoiled = walk->bad_counters + (tables->samples.accumulates ? 0 : walk->empty_records);
    bool proved = threads_route_is_whole(walk, &sum) || stacks_route_is_whole(walk);
    bool has_losses =
        spoiled || sum.missing_records || sum.lost_stacks || sum.lost_threads || walk->too_large;
    /* Where bt2gctx_mtx cannot be seen, one cell may be in mid-update under it. */
    uint64_t tolerated = walk->reader.layout->root[ROOT_BT2GCTX_MTX] ? 0 : 1;
    uint64_t bad_cells = sum.bad_cells + (walk->bt2gctx_status != SOUND);
    if (walk->bad_stack_cells > tolerated && !bt2gctx_may_be_changing(walk))
        bad_cells += walk->bad_stack_cells;

    tables->samples.complete = proved && !has_losses && !bad_cells;
    tables->samples.damage = key_pair((uint32_t)(spoiled + sum.missing_records),
                                      (uint32_t)(bad_cells + sum.lost_stacks + sum.lost_threads));
    describe_losses(walk, &sum, spoiled);
    if (bad_cells && proved && !has_losses)
        notes_add(&tables->samples.notes, NOTE_TABLES_DAMAGED,
                  "%s entries of the profiler's tables %s; every record that jemalloc counts was "
                  "still found, but the counters of a corrupted heap deserve doubt",
                  human_count((double)bad_cells).text,
                  walk->unreadable ? "could not be read" : "were overwritten");
    else if (!proved && sum.locked_threads && !tables->samples.damage)
        notes_add(&tables->samples.notes, NOTE_TABLES_IN_FLUX,
                  "threads were stopped while they changed both of the profiler's tables (%s "
                  "thread lock%s held), so a loss of stacks cannot be ruled out",
                  human_count((double)sum.locked_threads).text, plural(sum.locked_threads));
    else if (!proved)
        notes_add(&tables->samples.notes, NOTE_TABLES_DAMAGED,
                  "the profiler's tables are %s; %s records were recovered, and an unknown number "
                  "may be missing",
                  walk->unreadable || walk->bt2gctx_status == UNREADABLE ? "partly missing"
                                                                         : "damaged",
                  human_count((double)tables->records.len).text);
    if (!tables->samples.period && !tables->has_unbiased && tables->records.len)
        notes_add(&tables->samples.notes, NOTE_PERIOD_UNKNOWN,
                  "the sampling period could not be read, so these are the samples alone and far "
                  "below the whole heap; supply jemalloc's binary, or pass --sample-period");
}
